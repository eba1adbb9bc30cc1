"""What a fit asks of its backend. It runs until it converges, so none may cost money."""

from qgcore.backends import Backend
from qgcore.errors import InputError


def is_exact(backend: Backend) -> bool:
    return not (backend.shots or backend.capabilities.noisy)


def check_free(backend: Backend) -> None:
    if backend.capabilities.costs_money:
        raise InputError(
            f"Fitting state vectors takes many jobs of deep circuits, which {backend.name!r} would "
            "charge for and erase. Fit them on 'native', or take counts on the device with "
            "`qg evolve --backend` (run_experiment) and learn from those."
        )


def check_exact(backend: Backend, need: str) -> None:
    """Refuse all but a free, exact simulator, with ``need`` as the reason."""
    if backend.capabilities.costs_money or not is_exact(backend):
        raise InputError(
            f"{need} an exact simulator, not {backend!r}. Use a noiseless one without --shots."
        )
