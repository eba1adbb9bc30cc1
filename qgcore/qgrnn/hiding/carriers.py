"""Hiding a message in how small graphs evolve secret states.

Every snapshot has its own Haar-random initial state, so every evolved state is Haar-random too,
whatever the message. That holds only while a key serves one carrier: nothing here takes a key in.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qgcore.backends import Backend, get_backend
from qgcore.data import read_text
from qgcore.errors import InputError
from qgcore.progress import report
from qgcore.qgrnn.fitting.simulators import check_exact
from qgcore.qgrnn.hamiltonians.exact import evolve
from qgcore.qgrnn.hiding import payload
from qgcore.qgrnn.hiding.payload import TERMS, Dictionary
from qgcore.qgrnn.snapshots.archives import read_archive, write_archive
from qgcore.qgrnn.snapshots.certificate import infidelities
from qgcore.qgrnn.snapshots.search import SnapshotSearch, graphs_at_once
from qgcore.qgrnn.snapshots.states import SnapshotBatch, normalised
from qgcore.storage import PathLike, check_writable, staged_stream
from qgcore.summaries import counted

CARRIER_FORMAT, KEY_FORMAT = "qgcore carrier", "qgcore key"

TIMES = np.array([0.04, 0.08])
"""The same for every message, and too short for any coefficient to alias."""

CHUNK_GRAPHS = 4096
MAX_DICTIONARY_BYTES = 64 * 2**20

# A state stays close to its own initial state (0.9 or so), and far from a stranger (1/32).
LEAST_OVERLAP = 0.25

Words = PathLike | Iterable[str]


class Hidden(NamedTuple):
    """A hidden message, as `hide` returns it. `reveal` needs both parts.

    The ``carrier`` holds evolved states, and the secret ``key`` their initial states. Each is
    complex64, of shape (graphs, snapshots, 32).
    """

    carrier: np.ndarray
    key: np.ndarray

    def __repr__(self) -> str:
        # A notebook or a log must not show the key.
        return f"A message hidden in {counted(len(self.key), 'graph')}"

    def save(self, carrier: PathLike, key: PathLike, *, force: bool = False) -> None:
        """Write both files. Only its owner can read the key."""
        _check_paths(carrier, key, force)
        # The key moves into place last: an old one outlives any failure to write the new pair.
        with (
            staged_stream(key, force=force, mode=0o600) as key_file,
            staged_stream(carrier, force=force) as file,
        ):
            write_archive(key_file, KEY_FORMAT, {"initial": self.key})
            write_archive(file, CARRIER_FORMAT, {"evolved": self.carrier, "times": TIMES})


def hide(message: str | bytes, dictionary: Words | None = None) -> Hidden:
    """Spread any text or bytes over as many 5-node graphs as it needs, under a fresh key.

    With a ``dictionary`` (a list of words, or a file of them), each word of the message becomes one
    node's field, as in the paper.

    >>> reveal(*hide("attack at dawn"))
    'attack at dawn'
    """
    coefficients = payload.encode(message, _dictionary(dictionary))
    shape = len(coefficients), len(TIMES), 2**TERMS.n_nodes
    carrier, key = np.empty(shape, np.complex64), np.empty(shape, np.complex64)
    for start in range(0, len(coefficients), CHUNK_GRAPHS):
        report("Hiding", start, len(coefficients))
        part = slice(start, start + CHUNK_GRAPHS)
        # Both are rounded from the same finer state. Were the rounded key evolved, undoing a
        # guessed message would land on its grid of floats, and so confirm the guess.
        key[part] = initial = _secret_states(key[part].shape)
        carrier[part] = normalised(evolve(TERMS, coefficients[part], initial, TIMES))
    report("Hiding", len(coefficients), len(coefficients))
    return Hidden(carrier, key)


def reveal(
    carrier: PathLike | np.ndarray,
    key: PathLike | np.ndarray,
    dictionary: Words | None = None,
    *,
    backend: str | Backend = "native",
) -> str | bytes:
    """Learn each graph on ``backend``, and return the text or bytes that `hide` was given.

    A wrong key, a wrong dictionary or a damaged carrier raises `InputError`.
    """
    backend, words = get_backend(backend), _dictionary(dictionary)
    check_exact(backend, "Revealing takes each coefficient to five decimals, so it needs")
    evolved = _states(carrier, CARRIER_FORMAT, "evolved")
    initial = _states(key, KEY_FORMAT, "initial")
    if initial.shape != evolved.shape or _overlaps(initial, evolved).mean() < LEAST_OVERLAP:
        raise InputError("This key does not belong to this carrier. Use the one written with it.")

    # The extreme messages, such as all zeros, then still round with a tenfold margin.
    accuracy = payload.spacing(words).min() / 200
    size, found = graphs_at_once(TERMS, len(TIMES)), []
    for start in range(0, len(evolved), size):
        report("Revealing", start, len(evolved))
        before, after = (
            normalised(s[start : start + size].astype(complex)) for s in (initial, evolved)
        )
        batch = SnapshotBatch(before, after, TIMES)
        found.append(SnapshotSearch(TERMS, batch, backend, accuracy).quick())
        if infidelities(TERMS, found[-1], batch).max() > 1e-9:
            raise InputError(_DAMAGED)
    report("Revealing", len(evolved), len(evolved))
    if (message := payload.decode(np.concatenate(found), words)) is None:
        raise InputError(_DAMAGED)
    return message


_DAMAGED = "The message fails its check: the carrier or the key was altered. Get whole copies."


def _check_paths(carrier: PathLike, key: PathLike, force: bool) -> None:
    if Path(carrier).resolve() == Path(key).resolve():
        raise InputError("The carrier and the key must be two files. Give --key another path.")
    for path in carrier, key:
        check_writable(path, force=force)
        if Path(path).is_dir():
            raise InputError(f"{path} is a folder. Name a file.")


def _secret_states(shape: tuple[int, ...]) -> np.ndarray:
    """Haar-random states, every bit of which comes from the operating system."""
    bits = np.frombuffer(os.urandom(16 * int(np.prod(shape))), np.uint64).reshape(2, *shape)
    radius, turn = ((bits >> 11) + 1) * 2.0**-53
    return normalised(np.sqrt(-np.log(radius)) * np.exp(2j * np.pi * turn))


def _overlaps(initial: np.ndarray, evolved: np.ndarray) -> np.ndarray:
    return np.abs(np.vecdot(initial[:, 0], evolved[:, 0])) ** 2


def _states(source: PathLike | np.ndarray, kind: str, name: str) -> np.ndarray:
    states = source if isinstance(source, np.ndarray) else read_archive(source, kind, [name])[0]
    is_shaped = states.dtype.kind == "c" and states.shape[1:] == (len(TIMES), 2**TERMS.n_nodes)
    with np.errstate(all="ignore"):
        if not (is_shaped and len(states) and np.allclose(np.vecdot(states, states), 1, atol=1e-3)):
            raise InputError(f"The {kind} is damaged: it holds no valid states. Get a whole copy.")
    return states


def _dictionary(source: Words | None) -> Dictionary | None:
    if not isinstance(source, str | os.PathLike):
        return None if source is None else Dictionary(source)
    words = read_text(source, MAX_DICTIONARY_BYTES).split()
    try:
        return Dictionary(words)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
