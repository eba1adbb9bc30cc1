"""A workload from a name, a file or an object. Only QFE's workloads load torch."""

import json
import os
import re
from pathlib import Path
from typing import Any

from qgcore import ir, registry
from qgcore.compare.circuits import CircuitWorkload
from qgcore.compare.workload import Workload
from qgcore.errors import InputError

_SIZES = ("rows", "gradient_rows")
_CHOICES = "Give qfe, qgrnn, a model that `qg train` saved, or a circuit as a .json file."


def make_workload(source: Any = "qfe", *, seed: int = 0, **settings: Any) -> Workload:
    """The workload for ``source``. A setting of None keeps its default.

    ====================================  ===================================================
    ``"qfe"``                             qubits, layers, measure, rows, gradient_rows
    ``"qgrnn"``                           qubits
    a `GraphClassifier`, or its path      data, rows, gradient_rows
    a `QFE`, a `Circuit`, or its .json    rows, gradient_rows
    ====================================  ===================================================
    """
    settings = {name: value for name, value in settings.items() if value is not None}

    def taking(kind: str, *names: str) -> dict[str, Any]:
        if extra := sorted(settings.keys() - set(names)):
            raise InputError(f"{extra[0]} does not apply to {kind}. Leave it out.")
        return settings | {"seed": seed}

    if isinstance(source, Workload):
        taking("a finished workload")
        return source
    if isinstance(source, str) and source.lower() == "qgrnn":
        from qgcore.compare.hamiltonians import HamiltonianWorkload

        return HamiltonianWorkload(**taking("qgrnn", "qubits"))
    if isinstance(source, str) and source.lower() == "qfe":
        return _new_qfe(**taking("qfe", "qubits", "layers", "measure", *_SIZES))
    if isinstance(source, str | os.PathLike):
        source = _read(Path(source).expanduser())
    if isinstance(source, ir.Circuit):
        return CircuitWorkload(source, **taking("a circuit", *_SIZES))

    from qgcore.compare.models import QFE, GraphClassifier, ModelWorkload, QFEWorkload

    if isinstance(source, QFE):
        return QFEWorkload(source, **taking("a QFE layer", *_SIZES))
    if not isinstance(source, GraphClassifier):
        raise InputError(f"A {type(source).__name__} cannot be compared. {_CHOICES}")
    if "data" not in settings:
        raise InputError("A model needs graphs to run on: qg compare MODEL DATA (data=).")
    return ModelWorkload(source, **taking("a model", "data", *_SIZES))


def _new_qfe(
    seed: int, qubits: int = 4, layers: int = 2, measure: Any = "exp", **sizes: int
) -> Workload:
    import torch

    from qgcore.compare.models import QFE, QFEWorkload

    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return QFEWorkload(QFE(qubits, layers, measure), seed=seed, **sizes)


def _read(path: Path) -> Any:
    if not path.exists():
        is_backend = re.split("[:_,]", path.name)[0] in registry.installed("backend")
        cure = f"Name backends as --backends {path} (backends=)." if is_backend else _CHOICES
        raise InputError(f"There is nothing at {path}. {cure}")
    if path.suffix.lower() in (".qasm", ".qasm3", ".qpy", ".py"):
        raise InputError(
            f"{path} must be converted first. Load it with its SDK, pass it through that plugin's "
            "converter, and compare the result from Python or save qgcore.ir.to_dict of it as JSON."
        )
    if path.suffix.lower() != ".json" or path.is_dir():
        from qgcore.learning.model import load_model

        return load_model(path)
    try:
        return ir.from_dict(json.loads(path.read_bytes()))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} does not hold a circuit. Write it as json.dumps(qgcore.ir.to_dict(circuit))."
        ) from error
