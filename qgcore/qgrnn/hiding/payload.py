"""A message as the coefficients of small graphs, and back.

Every coefficient is one of evenly spaced values. The first graph's couplings hold the header: the
kind of message, its length and its digest. Bytes then fill all other nodes and edges, two to each.
Dictionary words take the nodes alone, as in the paper.
"""

import hashlib
import struct
import unicodedata
from collections import Counter
from collections.abc import Iterable, Set

import numpy as np

from qgcore.errors import InputError
from qgcore.qgrnn.hamiltonians.terms import Terms

TERMS = Terms.of(5)
FIELD_RANGE, COUPLING_RANGE = (-4.0, 5.0), (-2.0, 2.0)
LEVELS = 2**16

MAX_BYTES = 8 * 2**20
MAX_WORDS = 1_000_000

BYTES, TEXT, WORDS = range(3)

_NODES, _EDGES = TERMS.n_nodes, len(TERMS.edges)
_HEADER = struct.Struct(">BI15s")  # Two bytes for each of the ten edges.
_LOW, _HIGH = np.repeat([FIELD_RANGE, COUPLING_RANGE], [_NODES, _EDGES], axis=0).T


class Dictionary:
    """Words, each of which stands for a field: the first for −4, the last for 5."""

    def __init__(self, words: Iterable[str]) -> None:
        # A set's order would differ in the process that reveals the message.
        words = sorted(words) if isinstance(words, Set) else list(words)
        if not 2 <= len(words) <= MAX_WORDS:
            raise InputError(f"A dictionary has from 2 to {MAX_WORDS:,} words, not {len(words):,}.")
        self.words = [unicodedata.normalize("NFC", word) for word in words]
        self._numbers = {word: number for number, word in enumerate(self.words)}
        if len(self._numbers) < len(self.words):
            twice = Counter(self.words).most_common(1)[0][0]
            raise InputError(f"The dictionary lists {twice!r} more than once. Keep one.")
        if phrases := [word for word in self.words if len(word.split()) != 1]:
            raise InputError(
                f"{phrases[0]!r} in the dictionary is not one word. Remove its spaces."
            )

    def numbers(self, sentence: str) -> np.ndarray:
        words = unicodedata.normalize("NFC", sentence).split()
        if strangers := [word for word in words if word not in self._numbers]:
            raise InputError(
                f"{strangers[0]!r} is not in the dictionary. Add it, or use no dictionary."
            )
        return np.array([self._numbers[word] for word in words], np.int64)


def encode(message: str | bytes, dictionary: Dictionary | None) -> np.ndarray:
    """The coefficients, as (graphs, terms)."""
    if not isinstance(message, str | bytes) or (dictionary and isinstance(message, bytes)):
        allowed = "text" if dictionary else "text or bytes"
        raise InputError(f"This message must be {allowed}, not {type(message).__name__}.")
    data = message if isinstance(message, bytes) else message.encode(errors="surrogatepass")
    check_size(len(data))
    if dictionary and isinstance(message, str):
        numbers = dictionary.numbers(message)
        check_size(6 * len(numbers))
        header = _HEADER.pack(WORDS, len(numbers), _digest(WORDS, _spelt(numbers, dictionary)))
        symbols = np.zeros((max(1, -(-len(numbers) // _NODES)), TERMS.size), np.int64)
        symbols[:, :_NODES].flat[: len(numbers)] = numbers
        symbols[0, _NODES:] = np.frombuffer(header, ">u2")
    else:
        kind = TEXT if isinstance(message, str) else BYTES
        head, rest = data[: 2 * _NODES].ljust(2 * _NODES, b"\0"), data[2 * _NODES :]
        packed = head + _HEADER.pack(kind, len(data), _digest(kind, data)) + rest
        packed += bytes(-len(packed) % (2 * TERMS.size))
        symbols = np.frombuffer(packed, ">u2").reshape(-1, TERMS.size)
    return _LOW + symbols * spacing(dictionary)


def decode(coefficients: np.ndarray, dictionary: Dictionary | None) -> str | bytes | None:
    """The message, or None if the digest does not vouch for it."""
    symbols = np.rint((coefficients - _LOW) / spacing(None)).clip(0, LEVELS - 1).astype(">u2")
    packed = symbols.tobytes()
    kind, length, digest = _HEADER.unpack_from(packed, 2 * _NODES)
    if kind != WORDS:
        data = (packed[: 2 * _NODES] + packed[2 * TERMS.size :])[:length]
        if digest != _digest(kind, data):
            return None
        return data.decode(errors="surrogatepass") if kind == TEXT else data
    if not dictionary:
        raise InputError("This message was hidden with a dictionary. Name it with --dictionary.")
    numbers = np.rint((coefficients - _LOW) / spacing(dictionary))[:, :_NODES].ravel()[:length]
    numbers = numbers.clip(0, len(dictionary.words) - 1).astype(int)
    if digest != _digest(kind, _spelt(numbers, dictionary)):
        raise InputError(
            "The message fails its check under this dictionary. Use the one that it was hidden "
            "with: the same words in the same order."
        )
    return " ".join(dictionary.words[number] for number in numbers)


def spacing(dictionary: Dictionary | None) -> np.ndarray:
    """The gap between neighbouring values of each coefficient: range ÷ (levels − 1)."""
    levels = np.repeat([len(dictionary.words) if dictionary else LEVELS, LEVELS], [_NODES, _EDGES])
    return (_HIGH - _LOW) / (levels - 1)


def check_size(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise InputError(
            f"The message is past the limit of {MAX_BYTES // 2**20} MiB. Compress or split it."
        )


def _spelt(numbers: np.ndarray, dictionary: Dictionary) -> bytes:
    """The sentence and the whole dictionary, so that any other dictionary fails the check."""
    sentence = " ".join(dictionary.words[number] for number in numbers)
    return "\n".join([sentence, *dictionary.words]).encode(errors="surrogatepass")


def _digest(kind: int, data: bytes) -> bytes:
    return hashlib.sha256(bytes([kind]) + data).digest()[:15]
