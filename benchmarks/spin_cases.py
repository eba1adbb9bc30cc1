"""The experiments of `spins.py`. Sampling them is slow, so each is kept in a folder."""

import os
import tempfile
from pathlib import Path

import numpy as np

import laboratory as lab

FOLDER = Path(os.environ.get("SPINS_CACHE", Path(tempfile.gettempdir()) / "qgcore-spins"))


def case(kind, n, seed=1):
    """The true terms, and the path of their counts."""
    rng, options = np.random.default_rng([n, seed, *kind.encode()]), {}
    match kind:
        case "ising":
            terms = lab.ising(rng, n, lab.line(n))
        case "xyz":
            terms = lab.xyz(rng, n, lab.line(n))
        case "planted":
            terms = lab.ising(rng, n, lab.line(n)) | {("XY", (n // 2, n // 2 + 1)): 0.3}
        case "cubic":
            terms, options = lab.ising(rng, n, lab.cubic(rng, n)), {"steps": 3}
        case "eagle":  # More steps would take a matrix product state hours.
            terms, options = lab.ising(rng, n, lab.heavy_hex(7, 15)), {"steps": 1}
        case "strip":
            terms = lab.ising(rng, n, lab.heavy_hex(2, 56))
    if not (path := FOLDER / f"{kind}-{n}-{seed}.csv").exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        lab.measure(terms, rng, **options).to_csv(draft := path.with_suffix(".part"), index=False)
        draft.rename(path)
    return terms, path
