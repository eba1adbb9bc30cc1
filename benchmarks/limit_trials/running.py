"""Running circuits, and studies."""

from functools import partial

import qgcore
from limit_trials import Work, trial
from qgcore import get_backend
from qgcore.ir import Circuit, Expectation, Gate, Parameter, Repeat

ANGLE = Parameter("angle")


def rotations(gates: int) -> Circuit:
    """On two qubits, with no two neighbours that could merge."""
    step = [Gate("rx", 0, ANGLE), Gate("rzz", (0, 1), ANGLE)]
    operations = [Repeat(step, gates // 2), *step[: gates % 2]]
    return Circuit(2, operations, Expectation(["ZI"]), inputs=[ANGLE])


@trial("Gates in a circuit", 2 * 10**6, "`run`, 2 qubits")
def gates(size: int) -> Work:
    return lambda: qgcore.run(rotations(size), [[0.1]])


@trial("Gates on an IBM device or twin", 50_000, "`dry_run` on `fake_manila`")
def device_gates(size: int) -> Work:
    twin = get_backend("fake_manila")
    return lambda: qgcore.dry_run(
        lambda backend: qgcore.run(rotations(size), [[0.1]], backend=backend), twin
    )


@trial("Shots", 10**9, "`run`, 2 qubits")
def shots(size: int) -> Work:
    return lambda: qgcore.run(rotations(2), [[0.1]], backend=get_backend(shots=size))


@trial("Rows to compare", 10**6, "`compare_backends`, 2 qubits on `native`")
def rows_to_compare(size: int) -> Work:
    from qgcore.compare import make_workload

    return lambda: qgcore.compare_backends(make_workload(rotations(2), rows=size), ["native"])


@trial("Qubits of a QFE layer", 1_000, "Building it, for a device that wide")
def qfe_qubits(size: int) -> Work:
    return partial(qgcore.QFE, size, backend=get_backend("qiskit:matrix_product_state"))


@trial("Layers of a QFE layer", 1_000, "Forward and backward, 4 qubits, 1,000 rows")
def qfe_layers(size: int) -> Work:
    import torch

    layer = qgcore.QFE
    return lambda: layer(4, size)(torch.rand(1000, 4)).sum().backward()


@trial("Trials of a study", 10_000, None)
def study_trials(size: int) -> Work:
    return partial(qgcore.run_study, "digits", "study", trials=size)


@trial("Local workers of a study", 1_024, None)
def study_workers(size: int) -> Work:
    return partial(qgcore.run_study, "digits", "study", workers=size)


@trial("Arms of a study", 100, None)
def study_arms(size: int) -> Work:
    arms = [f"none:hidden={8 + arm}" for arm in range(size)]
    return partial(qgcore.run_study, "digits", "study", arms=arms)
