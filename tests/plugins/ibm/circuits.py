import numpy as np

from qgcore import get_backend, run
from qgcore.ir import Circuit, Counts, Expectation, Gate, Repeat, parameters


def embedding(n_qubits=4, layers=2, measurement=None):
    """QFE's circuit, whose ring of CNOTs needs routing on any of IBM's devices."""
    x, w = parameters("x", n_qubits), parameters("w", n_qubits * layers)
    gates = [Gate("ry", q, x[q]) for q in range(n_qubits)]
    for layer in range(layers):
        gates += [Gate("rx", q, w[n_qubits * layer + q]) for q in range(n_qubits)]
        gates += [Gate("cx", (q, (q + 1) % n_qubits)) for q in range(n_qubits)]
    measurement = measurement or Expectation.each_qubit("Z", n_qubits)
    return Circuit(n_qubits, gates, measurement, inputs=x, weights=w)


def values_for(circuit, rows, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(0, 3, (rows, len(circuit.inputs))), rng.uniform(0, 6, len(circuit.weights))


def flips(n_qubits, measurement):
    """Turns each qubit by its own input."""
    x = parameters("x", n_qubits)
    return Circuit(n_qubits, [Gate("rx", q, x[q]) for q in range(n_qubits)], measurement, inputs=x)


def deep(steps):
    """A ring of couplings that no transpiler can shorten."""
    step = [Gate("rzz", (q, (q + 1) % 4), 0.3) for q in range(4)]
    step += [Gate("rx", q, 0.4) for q in range(4)]
    return Circuit(4, [Repeat(step, steps)], Counts(range(4)))


def device(name="ibm_perth", **options):
    """A backend with a budget of its own, as each command has."""
    return get_backend(name, **{"budget": 90, "shots": 256} | options)


def sample(backend, rows=3, seed=0):
    """Counts for a few rows, which two jobs are most unlikely to share."""
    circuit = flips(3, Counts([0, 1, 2]))
    return run(circuit, values_for(circuit, rows, seed)[0], backend=backend)
