"""A workload from a name, a file or an object. Only QFE's workloads load torch."""

import os
import re
from pathlib import Path
from typing import Any, get_args

from qgcore import ir, registry
from qgcore.compare.circuits import CircuitWorkload
from qgcore.compare.workload import Workload
from qgcore.errors import InputError, check_choice
from qgcore.qfe.loading import FILE_SUFFIXES, load_circuit
from qgcore.qfe.own_circuits import Measure, as_embedding, measured

_SIZES = ("rows", "gradient_rows")
_CHOICES = "Give qfe, qgrnn, a model that `qg train` saved, or a circuit's file or module:name."


def make_workload(source: Any = "qfe", *, seed: int = 0, **settings: Any) -> Workload:
    """The workload for ``source``. A setting of None keeps its default.

    | Source | Settings |
    |---|---|
    | `"qfe"` | qubits, layers, measure, rows, gradient_rows |
    | `"qfe"` with `circuit=` | The same, for what `load_circuit` takes |
    | `"qgrnn"` | qubits |
    | A `GraphClassifier`, or its path | data, rows, gradient_rows |
    | A layer, or a circuit to run as it is | rows, gradient_rows |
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
        given = taking("qfe", "circuit", "qubits", "layers", "measure", *_SIZES)
        return _own_embedding(**given) if "circuit" in given else _new_qfe(**given)
    if isinstance(source, str | os.PathLike):
        source = _read(source)
    if isinstance(source, ir.Circuit):
        return CircuitWorkload(source, **taking("a circuit", *_SIZES))

    from qgcore.compare.models import GraphClassifier, ModelWorkload, QFEWorkload, QuantumLayer

    if isinstance(source, QuantumLayer):
        return QFEWorkload(source, **taking("a layer", *_SIZES))
    if not isinstance(source, GraphClassifier):
        return CircuitWorkload(load_circuit(source), **taking("a circuit", *_SIZES))
    if "data" not in settings:
        raise InputError("A model needs graphs to run on: qg compare MODEL DATA (data=).")
    return ModelWorkload(source, **taking("a model", "data", *_SIZES))


def _own_embedding(
    circuit: Any,
    qubits: int | None = None,
    layers: int | None = None,
    measure: Any = None,
    **settings: Any,
) -> Workload:
    """The circuit as training would run it."""
    if measure is not None:
        check_choice("measure", measure, get_args(Measure))
    embedding = as_embedding(load_circuit(circuit, qubits, layers))
    return CircuitWorkload(measured(embedding, measure), **settings)


def _new_qfe(
    seed: int, qubits: int = 4, layers: int = 2, measure: Any = "exp", **sizes: int
) -> Workload:
    import torch

    from qgcore.compare.models import QFE, QFEWorkload

    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return QFEWorkload(QFE(qubits, layers, measure), seed=seed, **sizes)


def _read(source: str | os.PathLike[str]) -> Any:
    path = Path(source).expanduser()
    is_circuit_file = path.suffix.lower() in (*FILE_SUFFIXES, ".py") and not path.is_dir()
    if path.exists() and not is_circuit_file:
        from qgcore.learning.model import load_model

        return load_model(path)
    is_backend = re.split("[:_,]", path.name)[0] in registry.installed("backend")
    if not path.exists() and (is_backend or ":" not in path.name):
        cure = f"Name backends as --backends {path} (backends=)." if is_backend else _CHOICES
        raise InputError(f"There is nothing at {path}. {cure}")
    return load_circuit(source)
