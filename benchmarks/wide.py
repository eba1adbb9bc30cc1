"""Wide circuits: speed beside Aer's matrix product state and monoprop, scaling, memory and signal.

    python benchmarks/wide.py [speed] [width] [memory] [signal]

Times are CPU seconds on one thread, so set OMP_NUM_THREADS=1. monoprop is used if it is installed.
"""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import numpy as np
import torch

import qgcore
from qgcore.ir import Circuit, Parameter
from timing import duration, print_table, ratio

QUBITS, LAYERS, ROWS, PEER_ROWS, MEMORY_ROWS = 120, 2, 1_000, 20, 20_000


def cpu_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return median(times)


def brickwork(n_qubits: int, rows: int) -> tuple[qgcore.QFE, torch.Tensor]:
    torch.manual_seed(0)
    layer = qgcore.QFE(n_qubits, LAYERS, ansatz="brickwork")
    return layer, (2 * torch.pi * torch.rand(rows, n_qubits)).requires_grad_()


def both_ways(layer: qgcore.QFE, x: torch.Tensor) -> Callable[[], None]:
    return lambda: layer(x).square().sum().backward()


def aer(circuit: Circuit, x: np.ndarray, weights: np.ndarray) -> Callable[[], np.ndarray]:
    """One job binds every row, and reads ⟨Z⟩ in whichever of two ways is quicker."""
    from qiskit import QuantumCircuit
    from qiskit.circuit import ParameterVector
    from qiskit.quantum_info import Pauli
    from qiskit_aer import AerSimulator

    inputs = ParameterVector("x", circuit.n_qubits)
    angles = dict(zip(circuit.inputs + circuit.weights, [*inputs, *weights], strict=True))
    program = QuantumCircuit(circuit.n_qubits)
    for gate in circuit.gates():
        own = [angles[gate.angle.name]] if isinstance(gate.angle, Parameter) else []
        getattr(program, gate.name)(*own, *gate.qubits)
    by_probabilities, by_expectations = program, program.copy()
    for qubit in range(circuit.n_qubits):
        by_probabilities.save_probabilities([qubit], label=str(qubit))
        by_expectations.save_expectation_value(Pauli("Z"), [qubit], label=str(qubit))
    simulator = AerSimulator(method="matrix_product_state", max_memory_mb=-1, shots=1)
    bindings = [dict(zip(inputs, x.T.tolist(), strict=True))]

    def run(saving: QuantumCircuit) -> np.ndarray:
        results = simulator.run(saving, parameter_binds=bindings).result().results
        labels = [str(qubit) for qubit in range(circuit.n_qubits)]
        values = np.array([[getattr(row.data, label) for label in labels] for row in results])
        return values @ [1, -1] if values.ndim == 3 else values

    ways = [lambda: run(by_probabilities), lambda: run(by_expectations)]
    return min(ways, key=lambda way: cpu_seconds(way, 2))


def monoprop(circuit: Circuit, x: np.ndarray, weights: np.ndarray) -> dict[str, Callable]:
    """It gives one number a call, so each output has a graph of its own, built once.

    That graph holds only the gates near its qubit, which is far quicker than all of them.
    """
    os.environ["monoprop_NUM_THREADS"] = "1"  # noqa: SIM112
    import monoprop as mp

    names = circuit.inputs + circuit.weights
    # Its gates are exp(+iθH), and the last parameter is the π/4 of every CZ.
    rows = np.hstack([x, np.tile([*weights, np.pi / 4], (len(x), 1))])

    def propagator(observed: range) -> tuple[mp.PauliPropagator, list[int]]:
        near = range(max(observed[0] - LAYERS, 0), min(observed[-1] + LAYERS + 1, circuit.n_qubits))

        def operator(terms: list[tuple[str, tuple[int, ...], float]]) -> mp.PauliOperator:
            local = {mp.Pauli(letters, [q - near[0] for q in on]): c for letters, on, c in terms}
            return mp.PauliOperator(local, len(near))

        gates, columns = [], {}
        for gate in filter(lambda gate: all(q in near for q in gate.qubits), circuit.gates()):
            terms, column = [("ZZ", gate.qubits, 1), *(("Z", (q,), -1) for q in gate.qubits)], -1
            if isinstance(gate.angle, Parameter):
                terms, column = [("Y", gate.qubits, -0.5)], names.index(gate.angle.name)
            gates.append(mp.ExpGate(operator(terms), columns.setdefault(column, len(columns))))
        observable = operator([("Z", (qubit,), 1.0) for qubit in observed])
        found = mp.PauliPropagator(observable, [], cutoff=min(2 * LAYERS, len(near)))
        found.build_graph(mp.Circuit(gates, len(near)))
        return found, list(columns)

    built = [propagator(range(qubit, qubit + 1)) for qubit in range(circuit.n_qubits)]
    each = [(one.expval_functional(1e-12), rows[:, columns].tolist()) for one, columns in built]
    whole, columns = propagator(range(circuit.n_qubits))
    total, own = whole.expval_and_grad_functional(1e-12), rows[:, columns].tolist()
    return {
        "monoprop, forward": lambda: np.transpose([list(map(f, angles)) for f, angles in each]),
        "monoprop, the outputs' sum alone, with its gradient": lambda: [total(r)[0] for r in own],
    }


def speed() -> None:
    layer, x = brickwork(QUBITS, ROWS)
    single = cpu_seconds(both_ways(layer, x)) / ROWS
    layer, x = layer.double(), x.detach().double().requires_grad_()
    double = cpu_seconds(both_ways(layer, x)) / ROWS
    given = layer.circuit, x[:PEER_ROWS].numpy(force=True), layer.weights.numpy(force=True).ravel()
    exact = layer(x[:PEER_ROWS]).numpy(force=True)
    peers = {"Aer's matrix product state, forward": aer(*given)}
    peers |= monoprop(*given) if find_spec("monoprop") else {}
    rows = [
        ["qgcore, forward and backward, float32", duration(single), "", "", ""],
        ["qgcore, forward and backward, float64", duration(double), "", "", ""],
    ]
    for name, work in peers.items():
        values, seconds = np.array(work()), cpu_seconds(work, 3) / PEER_ROWS
        error = np.abs(values - (exact if values.ndim == 2 else exact.sum(axis=1))).max()
        ratios = ratio(seconds, single), ratio(seconds, double)
        rows.append([name, duration(seconds), *ratios, f"{error:.0e}"])
    print_table(
        ["Simulator", "A row", "Beside float32", "Beside float64", "Largest difference"], rows
    )


def width() -> None:
    def cells(n_qubits: int) -> list[object]:
        work = both_ways(*brickwork(n_qubits, ROWS))
        first, seconds = cpu_seconds(work, 1), cpu_seconds(work)
        return [n_qubits, *map(duration, (first, seconds, seconds / n_qubits))]

    both_ways(*brickwork(8, 8))()
    header = ["Qubits", "First call", f"{ROWS:,} rows, both ways", "For each qubit"]
    print_table(header, map(cells, (30, 60, 125, 250, 500, 1_000)))


def memory() -> None:
    def cells(n_qubits: int) -> list[object]:
        command = [sys.executable, __file__, "--peak", str(n_qubits)]
        return [n_qubits, *subprocess.check_output(command, text=True).split()]

    header = ["Qubits", "MB before", f"Peak MB of the process, {MEMORY_ROWS:,} rows both ways"]
    print_table(header, map(cells, (QUBITS, 1_000)))


def peak(n_qubits: int) -> None:
    for size in ((8, 8), (n_qubits, MEMORY_ROWS)):
        both_ways(*brickwork(*size))()
        # Unlike getrusage, this leaves out the parent's peak. It needs Linux.
        kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        print(int(kilobytes) * 1024 // 10**6)


def signal() -> None:
    def spread(ansatz: str, n_qubits: int) -> str:
        found = qgcore.inspect_circuit(ansatz, qubits=n_qubits, samples=10, seconds=20).spread
        return "too wide to simulate" if found is None else f"{found:.1g}"

    widths = (4, 6, 10, 16, 21, 120, 1_000)
    rows = ([n, spread("brickwork", n), spread("entangler", n)] for n in widths)
    print_table(["Qubits", "Spread of ⟨Z⟩: brickwork", "The paper's ring"], rows)


if __name__ == "__main__":
    torch.set_num_threads(1)
    if sys.argv[1:2] == ["--peak"]:
        peak(int(sys.argv[2]))
    else:
        parts = {part.__name__: part for part in (speed, width, memory, signal)}
        for name in sys.argv[1:] or parts:
            parts[name]()
