"""What is prepared, for how long it evolves, and how it is measured."""

from typing import NamedTuple

import numpy as np

BASES = "XYZ"


class Settings(NamedTuple):
    """A row for each setting. Bases index `BASES`, and bit 0 is the +1 eigenstate."""

    times: np.ndarray
    prepare_bases: np.ndarray
    prepare_bits: np.ndarray
    measure_bases: np.ndarray
    steps: np.ndarray
    """Trotter steps, or 0 where the evolution was exact."""
    orders: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Settings":
        return Settings(*(column[rows] for column in self))
