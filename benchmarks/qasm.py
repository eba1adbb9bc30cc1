"""Reading a long OpenQASM 2 program directly, and by way of Qiskit's parser, in processor time."""

import numpy as np
from qiskit import qasm2

from qgcore.ir import from_qasm
from qgcore_qiskit import from_qiskit
from sampling import processor_seconds
from timing import duration, print_table

GATES, QUBITS = 1_000, 8
READERS = {
    "`from_qasm(text)`": from_qasm,
    "`from_qiskit(qiskit.qasm2.loads(text))`": lambda text: from_qiskit(qasm2.loads(text)),
}


def program(gates: int) -> str:
    rng, lines = np.random.default_rng(0), ["OPENQASM 2.0;", 'include "qelib1.inc";']
    lines.append(f"qreg q[{QUBITS}];")
    for _ in range(gates // 2):
        a, b = rng.permutation(QUBITS)[:2]
        lines += [f"rz({rng.normal():.6f}) q[{a}];", f"cx q[{a}], q[{b}];"]
    return "\n".join(lines)


if __name__ == "__main__":
    ours, theirs = (read(program(20)) for read in READERS.values())
    assert ours == theirs
    text = program(GATES)
    print_table(
        ["Reader", "Time"],
        ([name, duration(processor_seconds(lambda r=r: r(text)))] for name, r in READERS.items()),
    )
