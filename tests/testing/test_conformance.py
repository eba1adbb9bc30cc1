"""Each kind of broken backend must fail the check that is named for its fault."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from qgcore import InputError, RunError
from qgcore.backends import Backend, Capabilities, Gradient
from qgcore.execution.counts import as_counts
from qgcore.ir import (
    Counts,
    Expectation,
    Gate,
    Parameter,
    Prepare,
    Probabilities,
    Repeat,
    State,
    rewrite_gates,
)
from qgcore.spending import Budget
from qgcore.testing import BackendContract, ReferenceBackend, check_backend, reference


class TestNative(BackendContract):
    @pytest.fixture
    def backend(self):
        return "native"


class Device(Backend):
    """Gives only counts, in few gates, and flips 3% of the bits that it reads."""

    capabilities = Capabilities(
        measurements={Counts}, gates={"rx", "ry", "rz", "cx"}, max_qubits=6, noisy=True
    )

    def __init__(self, *, shots=None, seed=None):
        super().__init__(shots=shots or 1024, seed=seed)

    def run(self, requests):
        return [as_counts(self.draw(self.blurred(request))) for request in requests]

    def blurred(self, request):
        table = reference.simulate(request)
        for bit in range(len(request.circuit.measurement.qubits)):
            table = np.array([[0.97, 0.03], [0.03, 0.97]]) @ table.reshape(
                len(table), 2**bit, 2, -1
            )
        return table.reshape(len(table), -1)

    def draw(self, table):
        return self.rng.multinomial(self.shots, table / table.sum(axis=1, keepdims=True))


def with_operations(request, rewrite):
    circuit = request.circuit
    return replace(request, circuit=circuit.replace(operations=rewrite(circuit.operations)))


def with_gates(rewrite):
    def fault(request):
        return with_operations(request, lambda steps: rewrite_gates(steps, lambda g: [rewrite(g)]))

    return fault


def with_angles(rewrite):
    return with_gates(lambda g: g if g.angle is None else Gate(g.name, g.qubits, rewrite(g.angle)))


def with_readout(choose):
    def fault(request):
        circuit = request.circuit
        if not isinstance(circuit.measurement, Probabilities | Counts):
            return request
        qubits = choose(circuit.measurement.qubits, circuit)
        measurement = type(circuit.measurement)(qubits)
        return replace(request, circuit=circuit.replace(measurement=measurement))

    return fault


def busy_qubits_first(qubits, circuit):
    busy = {qubit for operation in circuit.operations for qubit in operation.qubits}
    return sorted(qubits, key=lambda qubit: qubit not in busy)


def qubits_by_name(qubits, circuit):
    return [sorted(range(circuit.n_qubits), key=str)[qubit] for qubit in qubits]


def alphabetical_columns(request):
    circuit = request.circuit
    return replace(request, circuit=circuit.replace(inputs=sorted(circuit.inputs)))


def each_step(kind, rewrite):
    def rewrite_all(steps):
        return [rewrite(step) if isinstance(step, kind) else step for step in steps]

    return lambda request: with_operations(request, rewrite_all)


def bound_only_once(request):
    bound = set()

    def bind(angle):
        if not isinstance(angle, Parameter):
            return angle
        is_first = angle.name not in bound
        bound.add(angle.name)
        return angle if is_first else 0.0

    return with_angles(bind)(request)


def transposed_if_square(request):
    is_square = request.rows == request.inputs.shape[1]
    return replace(request, inputs=request.inputs.T) if is_square else request


REQUEST_FAULTS = {
    "qubit order": with_readout(lambda qubits, _: qubits[::-1]),
    "idle qubits": with_readout(busy_qubits_first),
    "measured qubits": with_readout(lambda qubits, _: sorted(qubits)),
    "rotation sign": with_angles(lambda angle: -angle),
    "angle units": with_angles(lambda angle: angle * np.pi),
    "affine angles": with_angles(lambda a: Parameter(a.name) if isinstance(a, Parameter) else a),
    "every gate": with_gates(lambda g: Gate(g.name, sorted(g.qubits), g.angle)),
    "parameter order": alphabetical_columns,
    "shared parameters": bound_only_once,
    "batch sizes": transposed_if_square,
}
SIMULATOR_FAULTS = {
    "high qubits": with_readout(qubits_by_name),
    "prepared qubits": each_step(Prepare, lambda step: Prepare(sorted(step.qubits), step.state)),
    "repeated blocks": each_step(Repeat, lambda block: Repeat(block.body, max(1, block.times))),
    "states": with_gates(lambda g: Gate("rz", g.qubits, g.angle) if g.name == "p" else g),
    "random circuits": lambda request: replace(request, inputs=request.inputs.astype("f4")),
}


def broken(base, fault):
    class Broken(base):
        def run(self, requests):
            return super().run([fault(request) for request in requests])

    return Broken


def failed(backend, **options):
    return {result.name for result in check_backend(backend, **options).failures}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("backend", [ReferenceBackend, Device])
def test_sound_backends_pass(backend, seed):
    assert not failed(backend, seed=seed)


@pytest.mark.parametrize(("check", "fault"), (REQUEST_FAULTS | SIMULATOR_FAULTS).items())
def test_a_broken_simulator_fails(check, fault):
    assert check in failed(broken(ReferenceBackend, fault))


@pytest.mark.parametrize(("check", "fault"), REQUEST_FAULTS.items())
def test_a_fault_shows_through_a_devices_noise(check, fault):
    assert check in failed(broken(Device, fault))


class DropsTheRowAxis(ReferenceBackend):
    def run(self, requests):
        return [answer[0] if len(answer) == 1 else answer for answer in super().run(requests)]


class AnswersOneRequest(ReferenceBackend):
    def run(self, requests):
        return super().run(requests[:1])


class CachesWeights(ReferenceBackend):
    def run(self, requests):
        first = {}
        return super().run(
            [replace(r, weights=first.setdefault(r.circuit, r.weights)) for r in requests]
        )


class WritesToRequests(ReferenceBackend):
    def run(self, requests):
        answers = super().run(requests)
        for request in requests:
            request.weights[:] *= 180 / np.pi
        return answers


class ReversesPauliStrings(ReferenceBackend):
    def run(self, requests):
        def mirrored(circuit):
            if not isinstance(circuit.measurement, Expectation):
                return circuit
            strings = [pauli[::-1] for pauli in circuit.measurement.paulis]
            return circuit.replace(measurement=Expectation(strings))

        return super().run([replace(r, circuit=mirrored(r.circuit)) for r in requests])


class ConjugatesStates(ReferenceBackend):
    def run(self, requests):
        return [answer.conj() for answer in super().run(requests)]


class Differentiates(ReferenceBackend):
    def can_differentiate(self, circuit):
        return True

    def differentiate(self, request):
        return reference.simulate(request), lambda slope: self.pull_back(request, slope)

    def pull_back(self, request, cotangent):
        return reference.differentiate(request, cotangent)


class MixesRowGradients(Differentiates):
    def pull_back(self, request, cotangent):
        inputs, weights = super().pull_back(request, cotangent)
        return Gradient(np.tile(inputs.sum(axis=0), (request.rows, 1)), weights)


class AveragesWeightGradients(Differentiates):
    def pull_back(self, request, cotangent):
        inputs, weights = super().pull_back(request, cotangent)
        return Gradient(inputs, weights / request.rows)


class ShiftsAllGatesAtOnce(Differentiates):
    def can_differentiate(self, circuit):
        return not isinstance(circuit.measurement, State)

    def pull_back(self, request, cotangent):
        def loss(step):
            moved = replace(request, weights=request.weights + step)
            return np.vdot(cotangent, reference.simulate(moved))

        steps = np.pi / 2 * np.eye(len(request.weights))
        weights = np.array([(loss(step) - loss(-step)) / 2 for step in steps])
        return Gradient(super().pull_back(request, cotangent).inputs, weights)


class IgnoresTheSeed(Device):
    def __init__(self, *, shots=None, seed=None):
        super().__init__(shots=shots)


class HasAFixedSeed(Device):
    def __init__(self, *, shots=None, seed=None):
        super().__init__(shots=shots, seed=7)


class ReseedsEveryJob(Device):
    def __init__(self, *, shots=None, seed=None):
        super().__init__(shots=shots)
        self.seed = seed

    def run(self, requests):
        self.rng = np.random.default_rng(self.seed)
        return super().run(requests)


class SeedsEveryRowAlike(Device):
    def draw(self, table):
        seed = self.rng.integers(2**32)
        return np.array([np.random.default_rng(seed).multinomial(self.shots, p) for p in table])


class CountsEachShotFourTimes(Device):
    def draw(self, table):
        return 4 * self.rng.multinomial(self.shots // 4, table)


class ReversesCounts(Device):
    def run(self, requests):
        answers = super().run(requests)
        return [[{bits[::-1]: n for bits, n in row.items()} for row in rows] for rows in answers]


@pytest.mark.parametrize(
    ("backend", "check"),
    [
        (DropsTheRowAxis, "batch sizes"),
        (AnswersOneRequest, "batch sizes"),
        (CachesWeights, "new weights"),
        (WritesToRequests, "requests unchanged"),
        (ReversesPauliStrings, "Pauli bases"),
        (ConjugatesStates, "fidelities"),
        (MixesRowGradients, "input gradients"),
        (AveragesWeightGradients, "weight gradients"),
        (ShiftsAllGatesAtOnce, "shared gradients"),
        (IgnoresTheSeed, "seeds"),
        (HasAFixedSeed, "seeds"),
        (ReseedsEveryJob, "seeds"),
        (SeedsEveryRowAlike, "shot noise"),
        (CountsEachShotFourTimes, "shot noise"),
        (ReversesCounts, "counts"),
    ],
)
def test_a_broken_backend_fails(backend, check):
    assert check in failed(backend)


def test_right_gradients_of_a_backends_own_pass():
    assert not failed(Differentiates)


def test_a_crash_fails_only_the_checks_that_cause_it():
    def fault(request):
        if any(gate.name == "cswap" for gate in request.circuit.gates()):
            raise KeyError("cswap")
        return request

    results = {r.name: r for r in check_backend(broken(ReferenceBackend, fault)).results}
    assert results["every gate"].detail.startswith("cswap: KeyError")
    assert results["qubit order"].status == "passed"


def test_noise_must_be_declared():
    class Boastful(Device):
        capabilities = replace(Device.capabilities, noisy=False)

    assert "qubit order" in failed(Boastful)


def test_a_looser_tolerance_admits_single_precision():
    assert not failed(broken(Differentiates, SIMULATOR_FAULTS["random circuits"]), tolerance=1e-5)


@pytest.mark.parametrize("width", [2, 3])
def test_a_narrow_device_takes_the_checks_that_fit(width):
    class Narrow(Device):
        capabilities = replace(Device.capabilities, max_qubits=width)

    assert not failed(Narrow)


@pytest.mark.parametrize(("readable", "faults"), [(127, set()), (64, {"high qubits"})])
def test_a_wide_device_is_checked_on_its_highest_qubits(readable, faults):
    class Wide(Device):
        capabilities = replace(Device.capabilities, max_qubits=127, dense=False)

        def blurred(self, request):
            circuit = request.circuit
            low = max(0, circuit.n_qubits - 6)
            gates = [g for g in circuit.gates() if max(g.qubits) < readable]
            narrow = circuit.replace(
                n_qubits=circuit.n_qubits - low,
                operations=[Gate(g.name, np.subtract(g.qubits, low), g.angle) for g in gates],
                measurement=Counts(np.subtract(circuit.measurement.qubits, low)),
            )
            return super().blurred(replace(request, circuit=narrow))

    assert failed(Wide) == faults


def test_an_instance_is_checked_as_it_is_in_four_jobs():
    device = Device(seed=0)
    statuses = {result.name: result.status for result in check_backend(device).results}
    assert (statuses["seeds"], statuses["shot noise"]) == ("skipped", "passed")
    assert device.usage.jobs == 4


class Paid(Device):
    capabilities = replace(Device.capabilities, costs_money=True)

    def __init__(self, *, shots=None, seed=None, budget=10**7):
        super().__init__(shots=shots, seed=seed)
        self.budget = Budget(shots=budget)


def test_nothing_is_spent_unasked():
    device = Paid(seed=0)
    with pytest.raises(InputError, match="--spend"):
        check_backend(device)
    assert device.usage.jobs == 0
    assert check_backend(device, spend=True).passed


def test_a_check_that_would_pass_the_budget_submits_nothing():
    device = Paid(budget=50_000)
    with pytest.raises(InputError, match="--shot-budget"):
        check_backend(device, spend=True)
    assert device.usage.jobs == 0


def test_a_paid_job_that_fails_is_not_tried_again():
    calls = []

    def fault(request):
        calls.append(request)
        raise RunError("The service is down.")

    with pytest.raises(RunError, match="down"):
        check_backend(broken(Paid, fault), spend=True)
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("options", "message"), [({"shots": 10}, "at least 256"), ({"tolerance": 1}, "between 0")]
)
def test_settings_that_would_hide_faults_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        check_backend("native", **options)


def test_the_command_needs_neither_pytest_nor_torch():
    code = (
        "import sys; sys.modules.update(pytest=None, torch=None);"
        "from qgcore.cli.app import main; main(['plugin', 'check', 'native'])"
    )
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert "native passed 26 of 26 checks." in finished.stdout


def test_the_command_names_an_unknown_backend(qg):
    finished = qg("plugin", "check", "natve")
    assert finished.code == 2
    assert "Did you mean 'native'" in finished.err


def test_no_shots_are_not_taken_for_the_default():
    with pytest.raises(InputError, match="at least 256, not 0"):
        check_backend("native", shots=0)
