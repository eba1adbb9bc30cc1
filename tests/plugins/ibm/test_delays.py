"""Delays on devices and twins."""

from functools import reduce

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from plugins.ibm.circuits import device
from qgcore import InputError, RunError, dry_run, get_backend, run
from qgcore.ir import Circuit, Counts, Gate, Probabilities, gate_matrix

runtime = pytest.importorskip("qiskit_ibm_runtime")

PATCH = [3, 4, 5, 15]
"""On Brisbane, qubit 4 and its three neighbours."""


def on_qubit(matrix, qubit):
    return reduce(np.kron, [matrix if q == qubit else np.eye(2) for q in range(len(PATCH))])


def lindblad(gates, properties):
    """The chance of each reading, by integrating the master equation from the snapshot's JSON."""
    zz = {entry.name: entry.value for entry in properties.general}
    ones = [on_qubit(np.diag([0, 1]), q) for q in range(4)]
    energy = sum(
        -2e3 * np.pi * zz[f"zz_{min(4, PATCH[q])}{max(4, PATCH[q])}"] * ones[1] @ ones[q]
        for q in (0, 2, 3)
    )
    jumps = []
    for q, physical in enumerate(PATCH):
        t1, t2 = 1e6 * properties.t1(physical), 1e6 * properties.t2(physical)
        jumps.append(on_qubit(np.array([[0, 1], [0, 0]]), q) / t1**0.5)
        jumps.append(on_qubit(np.diag([1, -1]), q) * max(0, 1 / (2 * t2) - 1 / (4 * t1)) ** 0.5)
    drift = -1j * energy - sum(jump.T @ jump for jump in jumps) / 2

    def change(_, flat):
        rho = flat.reshape(16, 16)
        return (drift @ rho + rho @ drift.conj().T + sum(j @ rho @ j.T for j in jumps)).ravel()

    rho = np.eye(1, 256, dtype=complex).reshape(16, 16)
    for gate in gates:
        if gate.name == "delay":
            solved = solve_ivp(change, (0, 1e6 * gate.angle), rho.ravel(), rtol=1e-6, atol=1e-8)
            rho = solved.y[:, -1].reshape(16, 16)
        else:
            unitary = on_qubit(gate_matrix(gate.name, gate.angle or 0), *gate.qubits)
            rho = unitary @ rho @ unitary.conj().T
    misread = []
    for physical in PATCH:
        up, down = (
            properties.qubit_property(physical, f"prob_meas{b}_prep{1 - b}")[0] for b in (1, 0)
        )
        misread.append([[1 - up, down], [up, 1 - down]])
    return reduce(np.kron, map(np.array, misread)) @ np.diag(rho).real


def turns(name, *angles):
    return [Gate(name, qubit, angle) for qubit, angle in enumerate(angles) if angle]


WAIT = Gate("delay", range(4), 60e-6)
HALF = np.pi / 2
EXPERIMENTS = {
    "a probe among excited neighbours": [
        *turns("ry", np.pi, HALF, np.pi, 2),
        WAIT,
        *turns("rx", 0, HALF),
    ],
    "probes around a superposition": [
        *turns("ry", 1, HALF, 2, HALF),
        WAIT,
        *turns("rx", HALF, 0, 1, HALF),
    ],
    "all in superposition": [*turns("ry", 1, HALF, 2, HALF), WAIT, *turns("rx", HALF, 1, 1, HALF)],
    "an echo": [
        *turns("ry", HALF, HALF),
        WAIT,
        *turns("rx", np.pi, np.pi, np.pi),
        WAIT,
        *turns("rx", HALF, 1),
    ],
}


@pytest.mark.parametrize("gates", EXPERIMENTS.values(), ids=EXPERIMENTS)
def test_a_twins_idle_qubits_follow_lindblads_equation(gates):
    """The gates' own errors, which the equation leaves out, are near 0.001."""
    backend = get_backend("fake_brisbane", shots=300_000, seed=0, layout=PATCH, mitigation=False)
    circuit = Circuit(4, gates, Probabilities(range(4)))
    expected = lindblad(gates, backend.chip.device.properties())
    assert run(circuit, backend=backend)[0] == pytest.approx(expected, abs=0.004)
    assert np.abs(run(circuit)[0] - expected).max() > 0.05


def test_a_lone_pair_follows_it_too():
    backend = get_backend("fake_brisbane", shots=300_000, seed=0, layout=PATCH, mitigation=False)
    gates = [*turns("ry", 1, HALF), Gate("delay", (1, 0), 60e-6), *turns("rx", HALF, 1)]
    expected = lindblad(gates, backend.chip.device.properties())
    found = run(Circuit(4, gates, Probabilities(range(4))), backend=backend)[0]
    assert found == pytest.approx(expected, abs=0.004)


def test_a_circuit_with_a_delay_runs_on_the_qubits_that_it_names():
    backend, seconds = get_backend("fake_fez", shots=20_000, seed=0), 100e-6
    circuit = Circuit(91, [Gate("x", 90), Gate("delay", 90, seconds)], Probabilities(90))
    survived = np.exp(-seconds / backend.chip.device.properties().t1(90))
    assert run(circuit, backend=backend)[0, 1] == pytest.approx(survived, abs=0.015)
    assert np.isnan(backend.chip_map().zz).all()


def test_delays_are_rounded_to_the_devices_clock_and_are_paid_for(ibm):
    def wait(backend, seconds=750.0013e-6):
        gates = [Gate("x", 0), Gate("delay", (0, 1), seconds), Gate("delay", (1, 2), seconds)]
        return run(Circuit(3, gates, Counts(range(3))), backend=backend)

    backend = device("ibm_brisbane", shots=10_000, mitigation=False)
    price = dry_run(wait, backend).qpu_seconds
    assert wait(backend) == [{"100": 10_000}]
    assert price == np.ceil(ibm.charged) == 20


def test_a_dead_qubit_spoils_estimates_but_not_raw_counts(ibm):
    ibm.stuck, gates = {1}, [Gate("x", 0), Gate("x", 1), Gate("delay", (0, 1), 1e-6)]
    assert run(Circuit(2, gates, Counts([0, 1])), backend=device()) == [{"10": 256}]
    with pytest.raises(RunError, match="measured bit 1 cannot tell 0 from 1"):
        run(Circuit(2, gates, Probabilities([0, 1])), backend=device())


def test_what_a_twin_cannot_follow_is_refused():
    plus = [Gate("h", qubit) for qubit in range(12)]
    circuit = Circuit(12, [*plus, Gate("delay", range(12), 1e-5), *plus], Counts(range(12)))
    with pytest.raises(InputError, match="tie 12 qubits together"):
        run(circuit, backend="fake_brisbane")
    with pytest.raises(InputError, match="evolve freely"):
        run(circuit, backend=get_backend("fake_brisbane", dynamical_decoupling=True))
