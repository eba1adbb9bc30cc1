"""The final state of generic 20-qubit circuits in float64, beside Aer, Lightning and Qulacs.

Each contender's circuit is built beforehand, and Qulacs gets the best of its optimiser's settings.
"""

from collections.abc import Callable, Iterator
from functools import partial
from math import pi

import numpy as np
import pennylane as qml
import qiskit
import qulacs
from qiskit_aer import AerSimulator

import qgcore
from qgcore.ir import GATES, Circuit, Gate, State, gate_matrix
from timing import Race, fastest, print_races, time_once

N = 20
Simulate = Callable[[], np.ndarray]
rng = np.random.default_rng(0)


def brickwork() -> list[Gate]:
    gates = []
    for layer in range(10):
        gates += [Gate(r, q, rng.uniform(0, 6)) for q in range(N) for r in ("rz", "rx", "rz")]
        gates += [Gate("cz", (q, q + 1)) for q in range(layer % 2, N - 1, 2)]
    return gates


def fourier() -> list[Gate]:
    gates = [Gate("ry", q, rng.uniform(0, 3)) for q in range(N)]
    for q in range(N):
        gates += [Gate("h", q), *(Gate("cp", (k, q), pi / 2 ** (k - q)) for k in range(q + 1, N))]
    return gates


def mixed() -> list[Gate]:
    names = rng.choice(["h", "t", "sx", "rx", "ry", "rz", "cx", "cz", "swap", "cp", "ccx"], 500)
    return [Gate("h", q) for q in range(N)] + [
        Gate(
            name,
            rng.permutation(N)[: kind.n_qubits],
            rng.uniform(0, 6) if kind.takes_angle else None,
        )
        for name in map(str, names)
        for kind in [GATES[name]]
    ]


def volume() -> list[Gate]:
    """Layers of two-qubit blocks on random pairs, in which no qubit stays idle for long."""
    gates = []
    for pair in (pair for _ in range(10) for pair in rng.permutation(N).reshape(-1, 2)):
        for _ in range(3):
            gates += [Gate(r, q, rng.uniform(0, 6)) for q in pair for r in ("rz", "ry")]
            gates.append(Gate("cx", pair))
    return gates


def qaoa() -> list[Gate]:
    """Four rounds for the maximum cut of a random graph."""
    edges = [rng.permutation(N)[:2] for _ in range(2 * N)]
    gates = [Gate("h", q) for q in range(N)]
    for cost, mixing in rng.uniform(0, 3, (4, 2)):
        for edge in edges:
            gates += [Gate("cx", edge), Gate("rz", edge[1], cost), Gate("cx", edge)]
        gates += [Gate("rx", q, mixing) for q in range(N)]
    return gates


def arguments(gate: Gate) -> list[float]:
    return [] if gate.angle is None else [gate.angle]


def native(gates: list[Gate]) -> list[Simulate]:
    circuit = Circuit(N, gates, State())
    return [lambda: qgcore.run(circuit)[0]]


def aer(gates: list[Gate]) -> list[Simulate]:
    circuit = qiskit.QuantumCircuit(N)
    for gate in gates:
        getattr(circuit, gate.name)(*arguments(gate), *(N - 1 - q for q in gate.qubits))
    circuit.save_statevector()
    return [
        lambda s=AerSimulator(method="statevector", fusion_enable=fusion): (  # noqa: B008
            s.run(circuit).result().get_statevector().data
        )
        for fusion in (True, False)
    ]


def pennylane_gate(name: str) -> type:
    spelled = {"cx": "CNOT", "cp": "CPhase", "ccx": "Toffoli"}
    return getattr(qml, spelled.get(name, name.upper()))


def lightning(gates: list[Gate]) -> list[Simulate]:
    operations = [pennylane_gate(g.name)(*arguments(g), wires=g.qubits) for g in gates]
    tape = qml.tape.QuantumScript(operations, [qml.state()])
    device = qml.device("lightning.qubit", wires=N)
    return [lambda: device.execute(tape)]


def with_qulacs(gates: list[Gate]) -> list[Simulate]:
    circuit, make = qulacs.QuantumCircuit(N), qulacs.gate
    kinds = {"h": make.H, "t": make.T, "sx": make.sqrtX, "cx": make.CNOT, "cz": make.CZ}
    kinds |= {
        "swap": make.SWAP,
        "ccx": make.TOFFOLI,
        "rx": make.RotX,
        "ry": make.RotY,
        "rz": make.RotZ,
    }
    for gate in gates:
        qubits = [N - 1 - q for q in gate.qubits]
        if gate.name == "cp":
            theirs = make.DenseMatrix(qubits[1], gate_matrix("p", gate.angle))
            theirs.add_control_qubit(qubits[0], 1)
        else:
            theirs = kinds[gate.name](*qubits, *arguments(gate))
        circuit.add_gate(theirs)
    variants = [circuit, circuit.copy(), circuit.copy()]
    qulacs.circuit.QuantumCircuitOptimizer().optimize_light(variants[1])
    qulacs.circuit.QuantumCircuitOptimizer().optimize(variants[2], 1)

    def simulate(variant: qulacs.QuantumCircuit) -> np.ndarray:
        state = qulacs.QuantumState(N)
        variant.update_quantum_state(state)
        return state.get_vector()

    return [lambda variant=variant: simulate(variant) for variant in variants]


def race(name: str, gates: list[Gate]) -> Race:
    contenders = {"qgcore": native, "Aer": aer, "Lightning": lightning, "Qulacs": with_qulacs}
    expected, timers = native(gates)[0](), {}
    for contender, build in contenders.items():
        variants = build(gates)
        for simulate in variants:
            np.testing.assert_allclose(simulate(), expected, atol=1e-10)
        forms = {str(k): partial(time_once, simulate) for k, simulate in enumerate(variants)}
        (timers[contender],) = fastest(forms).values()
    return Race.run(f"{N} qubits: {name}, {len(gates)} gates", timers)


def races() -> Iterator[Race]:
    circuits = {"brickwork": brickwork(), "Fourier transform": fourier(), "random mix": mixed()}
    circuits |= {"random pairs": volume(), "QAOA": qaoa()}
    return (race(name, gates) for name, gates in circuits.items())


if __name__ == "__main__":
    print_races(races())
