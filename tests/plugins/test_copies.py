"""Pickled and forked backends: their samples are fresh, and they hold no token."""

import multiprocessing
import pickle

import numpy as np
import pytest

import qgcore
from qgcore.ir import Circuit, Counts, Gate

cirq, qml = pytest.importorskip("cirq"), pytest.importorskip("pennylane")
aer = pytest.importorskip("qiskit_aer")

from qiskit.providers.basic_provider import BasicSimulator  # noqa: E402
from qiskit.providers.fake_provider import GenericBackendV2  # noqa: E402

COINS = Circuit(4, [Gate("h", qubit) for qubit in range(4)], Counts(range(4)))
TOKEN = "a-secret-token"

DEVICES = {
    "qiskit": None,
    "qiskit:statevector": None,
    "qiskit:matrix_product_state": None,
    "qiskit Aer": lambda: aer.AerSimulator(seed_simulator=1),
    "qiskit basic": BasicSimulator,
    "qiskit generic": lambda: GenericBackendV2(4, seed=1),
    "pennylane": None,
    "pennylane:lightning.qubit": None,
    "pennylane:default.mixed": None,
    "pennylane default": lambda: qml.device("default.qubit", seed=1),
    "pennylane lightning": lambda: qml.device("lightning.qubit", wires=4, seed=1),
    "pennylane transformed": lambda: qml.noise.insert(
        qml.device("default.mixed", wires=4, seed=1), qml.BitFlip, 0.1, "end"
    ),
    "cirq": None,
    "cirq:state_vector": None,
    "cirq:density_matrix": None,
    "cirq seeded": lambda: cirq.Simulator(seed=1),
    "cirq unseeded": cirq.DensityMatrixSimulator,
}


def make(label, **settings):
    options = {"device": DEVICES[label]()} if DEVICES[label] else {}
    return qgcore.get_backend(label.split()[0], shots=500, **options, **settings)


def toss(backend):
    return tuple(sorted(qgcore.run(COINS, backend=backend)[0].items()))


def test_a_device_that_cannot_be_copied_does_not_stop_a_layer_being_saved():
    layer = qgcore.QFE(4, backend=make("pennylane transformed"))
    copy = pickle.loads(pickle.dumps(layer))
    assert copy.weights.equal(layer.weights)
    with pytest.raises(qgcore.InputError, match="without its device"):
        toss(copy.backend)


@pytest.mark.parametrize("label", [label for label in DEVICES if "transformed" not in label])
def test_a_backend_that_has_run_can_be_pickled(label):
    backend = make(label)
    first = toss(backend)
    assert toss(pickle.loads(pickle.dumps(backend))) != first


@pytest.mark.parametrize("label", DEVICES)
def test_a_seed_repeats_a_run_in_which_no_samples_repeat(label):
    def tosses(backend):
        rows = qgcore.run(COINS.replace(inputs=["x"]), np.zeros((2, 1)), backend=backend)
        return [toss(backend), toss(backend), *(tuple(sorted(row.items())) for row in rows)]

    first = tosses(make(label, seed=3))
    assert len(set(first)) == 4
    assert tosses(make(label, seed=3)) == first
    assert toss(make(label, seed=4)) != first[0]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("label", DEVICES)
def test_forked_workers_draw_their_own_samples(label):
    backend, context = make(label), multiprocessing.get_context("fork")
    queue = context.Queue()
    for _ in range(2):
        context.Process(target=lambda: queue.put(toss(backend)), daemon=True).start()
    assert len({queue.get(timeout=20), queue.get(timeout=20), toss(backend)}) == 3


@pytest.mark.parametrize("label", ["pennylane default", "pennylane lightning", "cirq seeded"])
def test_a_devices_own_seed_repeats_its_samples(label):
    assert toss(make(label)) == toss(make(label))


def test_numpys_global_stream_is_left_as_it_was():
    backend, stream = make("cirq unseeded"), np.random.get_bit_generator()
    before = pickle.dumps(stream.state)
    toss(backend)
    assert pickle.dumps(stream.state) == before


def test_a_key_that_would_repeat_its_samples_is_refused():
    # PennyLane knows JAX's arrays by their module, so the test needs no JAX.
    device = qml.device("default.qubit")
    device._prng_key = type("Key", (), {"__module__": "jax"})()
    with pytest.raises(qgcore.InputError, match="Seed it with a number"):
        qgcore.get_backend("pennylane", device=device, shots=10)


class RemoteQiskit(GenericBackendV2):
    def __init__(self):
        super().__init__(4)


class RemotePennyLane(qml.devices.Device):
    def execute(self, circuits, execution_config=None):
        return qml.device("default.qubit").execute(circuits)


class RemoteCirq(cirq.Sampler):
    def run_sweep(self, *arguments):
        return cirq.Simulator().run_sweep(*arguments)


def test_a_vendors_device_is_left_out_of_a_pickle(sdk):
    device = {"qiskit": RemoteQiskit, "pennylane": RemotePennyLane, "cirq": RemoteCirq}[sdk]()
    device.token = TOKEN
    backend = qgcore.get_backend(sdk, device=device, shots=10, free=True)
    toss(backend)
    stored = pickle.dumps(backend)
    assert TOKEN.encode() not in stored
    with pytest.raises(qgcore.InputError, match="without its device"):
        toss(pickle.loads(stored))
