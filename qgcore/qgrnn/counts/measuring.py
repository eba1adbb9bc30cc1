"""Designs an experiment and runs it: Pauli eigenstates in, Trotter steps, Pauli bases out."""

from functools import lru_cache

import numpy as np

from qgcore.backends import Backend, get_backend
from qgcore.errors import InputError, check_count
from qgcore.execution import make_request, run_all, surviving_signal
from qgcore.ir import Circuit, Counts, Gate, Probabilities, parameters
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.settings import Settings
from qgcore.qgrnn.hamiltonians.sources import GraphLike, as_vector
from qgcore.qgrnn.hamiltonians.terms import Terms
from qgcore.qgrnn.hamiltonians.trotter import MAX_STEPS, Schedule
from qgcore.qgrnn.snapshots.states import MAX_TIME, spread_times
from qgcore.seeds import random_stream

SETTINGS = 60

# The full likelihood has a cell for every outcome, and one from marginals a few for every qubit.
MAX_WHOLE_NODES = 16
MAX_CELLS = 2**24
MAX_QUBIT_SETTINGS = 500_000
MAX_BITS = 5 * 10**8

MOST_CHOSEN_STEPS = 16
LEAST_SIGNAL_KEPT = 0.92
"""The share of one step's signal, on the worst qubit, that must survive the further steps."""

# Where the +1 eigenstates of X, Y and Z lie on the Bloch sphere. I is read as Z is.
_POLAR = np.array([np.pi / 2, np.pi / 2, 0, 0])
_AZIMUTH = np.array([0, np.pi / 2, 0, 0])


def run_experiment(
    graph: GraphLike,
    backend: str | Backend,
    count: int = SETTINGS,
    *,
    max_time: float = MAX_TIME,
    steps: int | None = None,
    seed: int | None = 0,
) -> Experiment:
    """Measure ``count`` random settings on a backend with shots, as one job.

    ``steps`` second-order steps evolve each. By default they are as many as follow the dynamics,
    or fewer if the backend's errors call for that. The fit models the steps that ran, so few steps
    cost no accuracy.

    >>> from qgcore.qgrnn import IsingGraph
    >>> run_experiment(IsingGraph([1.0, 2.0]), get_backend(shots=100), 5).counts.sum().item()
    500
    """
    terms, coefficients = as_vector(graph)
    backend = get_backend(backend)
    return run_experiments(terms, coefficients[None], backend, count, max_time, steps, seed)[0]


def run_experiments(
    terms: Terms,
    coefficients: np.ndarray,
    backend: Backend,
    count: int = SETTINGS,
    max_time: float = MAX_TIME,
    steps: int | None = None,
    seed: int | None = 0,
) -> list[Experiment]:
    """`run_experiment` for each row of ``coefficients``, all in one job."""
    if not backend.shots:
        raise InputError(
            f"An experiment needs shots, and {backend!r} has none. "
            "Pass get_backend(name, shots=1000), or --shots."
        )
    check_count("The number of settings", count)
    check_size(terms.n_nodes, count)
    if (bits := terms.n_nodes * count * min(backend.shots, 2 ** min(terms.n_nodes, 40))) > MAX_BITS:
        raise InputError(
            f"The outcomes could hold {bits:,} bits, past the limit of {MAX_BITS:,}. "
            "Use fewer shots or settings."
        )
    rng = random_stream(seed)
    # A shot tells more the longer it evolves, so only enough short times are kept to guide the fit.
    # Four digits survive a spreadsheet.
    times = max_time * (spread_times(count, max_time, rng) / max_time) ** 0.75
    times = np.array([float(f"{time:.4g}") for time in times])
    if steps is None:
        steps = _bearable_steps(terms, max_time * terms.frequency(coefficients), backend)
    check_count("steps", steps, most=MAX_STEPS)
    schedule = Schedule(2, steps)
    # Each qubit meets every eigenstate and basis equally often, in an order of its own.
    rounds = -(-count // 18), terms.n_nodes, 1
    cases = np.concatenate(rng.permuted(np.tile(np.arange(18), rounds), axis=2).mT)[:count]
    ran = np.full(count, steps), np.full(count, schedule.order)
    settings = Settings(times, cases % 3, cases // 9, cases // 3 % 3, *ran)

    circuit = setting_circuit(terms, schedule, Counts(range(terms.n_nodes)))
    angles = np.tile(basis_angles(settings), (len(coefficients), 1))
    request = make_request(circuit, np.c_[schedule.inputs(terms, coefficients, times), angles])
    (answer,) = run_all([request], backend)
    origin = {"device": backend.name, "shots": backend.shots, "design_seed": seed}
    firsts = range(0, len(answer), count)
    return [Experiment.from_counts(settings, answer[k : k + count], origin) for k in firsts]


def fits_whole(n_nodes: int, n_settings: int) -> bool:
    return n_nodes <= MAX_WHOLE_NODES and n_settings << n_nodes <= MAX_CELLS


def check_size(n_nodes: int, n_settings: int) -> None:
    """Refuse counts that would be too many to fit, before any is paid for."""
    if n_nodes * n_settings > MAX_QUBIT_SETTINGS and not fits_whole(n_nodes, n_settings):
        raise InputError(
            f"{n_settings:,} settings of {n_nodes:,} qubits are past the limit for counts: "
            f"settings × qubits up to {MAX_QUBIT_SETTINGS:,}. Use fewer."
        )


@lru_cache(maxsize=256)
def setting_circuit(terms: Terms, schedule: Schedule, readout: Counts | Probabilities) -> Circuit:
    """One circuit for every setting."""
    return in_bases(schedule.circuit(terms), readout)


def in_bases(evolution: Circuit, readout: Counts | Probabilities) -> Circuit:
    """The evolution between a preparation and a change of basis, with `basis_angles` as its last
    inputs."""
    names = "prepare_polar", "prepare_azimuth", "measure_azimuth", "measure_polar"
    angles = [parameters(name, evolution.n_qubits) for name in names]
    layers = [
        [Gate(name, qubit, angle) for qubit, angle in enumerate(own)]
        for name, own in zip(("ry", "rz", "rz", "ry"), angles, strict=True)
    ]
    return evolution.replace(
        operations=[*layers[0], *layers[1], *evolution.operations, *layers[2], *layers[3]],
        inputs=[*evolution.inputs, *(angle for own in angles for angle in own)],
        measurement=readout,
    )


def basis_angles(settings: Settings) -> np.ndarray:
    """For each setting, four angles for each qubit along the last axis."""
    prepared, measured = settings.prepare_bases, settings.measure_bases
    polar = _POLAR[prepared] + np.pi * settings.prepare_bits
    return np.concatenate([polar, _AZIMUTH[prepared], -_AZIMUTH[measured], -_POLAR[measured]], -1)


def _bearable_steps(terms: Terms, phase: float, backend: Backend) -> int:
    def signal(steps: int) -> float:
        circuit = setting_circuit(terms, Schedule(2, steps), Counts(range(terms.n_nodes)))
        return surviving_signal(circuit, backend)

    wanted = int(np.clip(np.ceil(phase), 1, MOST_CHOSEN_STEPS))
    steps, least = 1, max(LEAST_SIGNAL_KEPT * signal(1), 0.5)
    while steps < wanted and signal(steps + 1) >= least:
        steps += 1
    return steps
