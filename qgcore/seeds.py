"""Users' seeds, checked before any library meets them."""

from typing import TYPE_CHECKING

from qgcore.errors import check_count

if TYPE_CHECKING:
    from numpy.random import Generator


def check_seed(seed: int) -> None:
    """A seed that torch and scikit-learn take too."""
    check_count("seed", seed, least=0, most=2**32 - 1)


def random_stream(seed: int | None) -> "Generator":
    """NumPy's generator for ``seed``, or a fresh one for None."""
    from numpy.random import default_rng  # The command imports this module, and must start at once.

    if seed is not None:
        check_count("seed", seed, least=0)
    return default_rng(seed)
