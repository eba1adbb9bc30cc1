"""Compare a circuit of your own on every simulator, exactly and with shots, and on a noisy twin.

Run it as ``python examples/compare_backends.py [PAGE.html]``.
"""

import sys

import qgcore
from qgcore.ir import Expectation, Gate, parameters

x, w = parameters("x", 3), parameters("w", 2)
circuit = qgcore.Circuit(
    3,
    [
        *(Gate("ry", qubit, angle) for qubit, angle in enumerate(x)),
        Gate("rzz", (0, 1), w[0]),
        Gate("crx", (1, 2), w[1]),
    ],
    Expectation(["ZII", "IXI", "IZZ"]),
    inputs=x,
    weights=w,
)

sampled = qgcore.get_backend("native", shots=4096, seed=0)
sampled.name = "native with shots"
names = ["native", "qiskit", "pennylane", "cirq", sampled, "fake_brisbane"]

# A backend whose SDK is missing gets a row that says how to install it.
comparison = qgcore.compare_backends(circuit, names)
print(comparison)
if len(sys.argv) > 1:
    qgcore.save_report(comparison, sys.argv[1])
