"""Designs an experiment and runs it: Pauli eigenstates in, Trotter steps, Pauli bases out."""

from functools import lru_cache

import numpy as np

from qgcore.backends import Backend, get_backend
from qgcore.errors import InputError, check_count
from qgcore.execution import make_request, run_all, surviving_signal
from qgcore.ir import Circuit, Counts, Gate, Probabilities, parameters
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.settings import Settings
from qgcore.qgrnn.hamiltonians.sources import GraphLike, as_graph
from qgcore.qgrnn.hamiltonians.terms import Terms
from qgcore.qgrnn.hamiltonians.trotter import MAX_STEPS, Schedule
from qgcore.qgrnn.snapshots.states import MAX_TIME, spread_times
from qgcore.seeds import random_stream

SETTINGS = 60
MAX_NODES = 16
MAX_CELLS = 2**24

MOST_CHOSEN_STEPS = 16
LEAST_SIGNAL_KEPT = 0.85
"""The share of one step's signal that must survive the further steps."""

# Where the +1 eigenstates of X, Y and Z lie on the Bloch sphere.
_POLAR = np.array([np.pi / 2, np.pi / 2, 0])
_AZIMUTH = np.array([0, np.pi / 2, 0])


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
    terms, coefficients = as_graph(graph).as_vector()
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

    circuit = setting_circuit(terms, schedule, Counts)
    request = make_request(circuit, setting_inputs(terms, schedule, coefficients, settings))
    (answer,) = run_all([request], backend)
    origin = {"device": backend.name, "shots": backend.shots, "design_seed": seed}
    experiments = []
    for first in range(0, len(answer), count):
        seen = [
            (source, int(outcome, 2), tally)
            for source, row in enumerate(answer[first : first + count])
            for outcome, tally in sorted(row.items())
        ]
        sources, outcomes, counts = np.array(seen, np.int64).reshape(-1, 3).T
        experiments.append(Experiment(settings, sources, outcomes, counts, origin))
    return experiments


def check_size(n_nodes: int, n_settings: int) -> None:
    """Refuse counts that would be too many to fit, before any is paid for."""
    if n_nodes > MAX_NODES or n_settings << n_nodes > MAX_CELLS:
        raise InputError(
            f"{n_settings:,} settings of {n_nodes} qubits are past the limit for counts: "
            f"{MAX_NODES} qubits, and settings × 2**qubits up to {MAX_CELLS:,}. Use fewer."
        )


@lru_cache(maxsize=256)
def setting_circuit(
    terms: Terms, schedule: Schedule, readout: type[Counts] | type[Probabilities]
) -> Circuit:
    """One circuit for every setting: its preparation and its bases are inputs too."""
    evolution, qubits = schedule.circuit(terms), range(terms.n_nodes)
    names = "prepare_polar", "prepare_azimuth", "measure_azimuth", "measure_polar"
    angles = [parameters(name, terms.n_nodes) for name in names]
    layers = [
        [Gate(name, qubit, own[qubit]) for qubit in qubits]
        for name, own in zip(("ry", "rz", "rz", "ry"), angles, strict=True)
    ]
    return evolution.replace(
        operations=[*layers[0], *layers[1], *evolution.operations, *layers[2], *layers[3]],
        inputs=[*evolution.inputs, *(angle for own in angles for angle in own)],
        measurement=readout(qubits),
    )


def setting_inputs(
    terms: Terms, schedule: Schedule, coefficients: np.ndarray, settings: Settings
) -> np.ndarray:
    """The rows of `setting_circuit`: every setting for each graph in turn."""
    prepared, measured = settings.prepare_bases, settings.measure_bases
    polar = _POLAR[prepared] + np.pi * settings.prepare_bits
    angles = np.hstack([polar, _AZIMUTH[prepared], -_AZIMUTH[measured], -_POLAR[measured]])
    evolution = schedule.inputs(terms, coefficients, settings.times)
    return np.hstack([evolution, np.tile(angles, (len(coefficients), 1))])


def _bearable_steps(terms: Terms, phase: float, backend: Backend) -> int:
    def signal(steps: int) -> float:
        return surviving_signal(setting_circuit(terms, Schedule(2, steps), Counts), backend)

    wanted = int(np.clip(np.ceil(phase), 1, MOST_CHOSEN_STEPS))
    steps, least = 1, max(LEAST_SIGNAL_KEPT * signal(1), 0.5)
    while steps < wanted and signal(steps + 1) >= least:
        steps += 1
    return steps
