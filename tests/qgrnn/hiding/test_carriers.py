import json
import os
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from qgcore import InputError, get_backend
from qgcore.qgrnn import IsingGraph, hide, learn_hamiltonian, reveal
from qgcore.qgrnn.hiding import payload
from qgcore.qgrnn.hiding.carriers import TIMES

WORDS = [f"word{number}" for number in range(10)]
SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.mark.parametrize(
    "message",
    [
        "",
        b"",
        "ten bytes!",
        "a\0é中🙂\r\n\udc80 " * 700,
        bytes(range(256)),
        b"\xff" * 99,
        bytes(99),
    ],
    ids=lambda message: f"{type(message).__name__}{len(message)}",
)
def test_any_message_comes_back(message):
    assert reveal(*hide(message)) == message


@pytest.mark.parametrize(("size", "length"), list(product([10, 40, 10_000], [3, 5, 23])))
def test_dictionary_messages(lab, size, length):
    words = [f"w{number}" for number in range(size)]
    message = " ".join([words[0], *lab.rng.choice(words, length - 2), words[-1]])
    assert reveal(*hide(message, words), words) == message


def test_words_are_the_papers_fields():
    carrier, key = hide("word0 word9 word4", WORDS)
    fit = learn_hamiltonian(key[0], carrier[0], TIMES)
    np.testing.assert_allclose(fit.fields[:3], [-4, 5, 0], atol=1e-4)


def test_one_evolved_state_is_no_initial_state_for_another(lab):
    graph = IsingGraph(*payload.TERMS.split(payload.encode("secret", None)[0]))
    carrier, key = hide("secret")
    _, shared, _ = lab.snapshots(graph, TIMES, [key[0, 0]] * 2)

    def attack(states):
        fit = learn_hamiltonian(states[:1], states[1:], np.diff(TIMES))
        return fit.converged, np.abs(lab.errors(fit, graph)).max() < 0.5

    assert attack(shared) == (True, True)  # The paper's scheme, with one initial state.
    assert attack(carrier[0]) == (False, False)


@pytest.mark.parametrize("byte", [b"\0", b"\xff"])
def test_each_file_alone_is_haar_random(monkeypatch, lab, byte):
    monkeypatch.setattr(os, "urandom", lab.rng.bytes)
    for states in hide(byte * 30_000):
        overlaps = np.abs(np.vecdot(states[:, 0], states[:, 1])) ** 2
        for shares in overlaps, np.abs(states[:, 1, 0]) ** 2:
            assert stats.kstest(shares, stats.beta(1, 31).cdf).pvalue > 1e-3


def test_rounding_does_not_confirm_a_guess(lab):
    """Undoing the true message must not lead from the carrier back onto the grid of floats."""
    graph = IsingGraph(*payload.TERMS.split(payload.encode("guess", None)[0]))
    undo = lab.propagator(lab.hamiltonian(graph))(-TIMES[0])
    parts = np.array([undo @ hide("guess").carrier[0, 0] for _ in range(300)]).view(float).ravel()
    largest = parts[np.abs(parts) > 0.25]
    offsets = (largest - largest.astype("f")) / np.spacing(largest.astype("f"))
    assert abs(np.cos(2 * np.pi * offsets).mean()) < 0.15


def test_keys_are_fresh_and_files_tell_only_the_length(tmp_path):
    assert not np.allclose(hide("same").key, hide("same").key)
    contents = []
    for index, hidden in enumerate([hide("abc"), hide(b"\0\1\2"), hide("word1 word2", WORDS)]):
        paths = tmp_path / f"carrier{index}", tmp_path / f"key{index}"
        hidden.save(*paths)
        contents.append([])
        for path in paths:
            with np.load(path) as file:
                public = {
                    k: v.shape if v.dtype.kind == "c" else v.tolist() for k, v in file.items()
                }
            contents[-1] += [public, path.stat().st_size]
    assert contents[0] == contents[1] == contents[2]


def test_wrong_key_or_dictionary_is_an_error():
    carrier, key = hide("word1 word2", WORDS)
    with pytest.raises(InputError, match="does not belong"):
        reveal(carrier, hide("word1 word2", WORDS).key, WORDS)
    for other in WORDS[::-1], WORDS[:-1], [*WORDS[:-1], "other"]:
        with pytest.raises(InputError, match="under this dictionary"):
            reveal(carrier, key, other)
    with pytest.raises(InputError, match="hidden with a dictionary"):
        reveal(carrier, key)
    with pytest.raises(InputError, match="without --shots"):
        reveal(carrier, key, WORDS, backend=get_backend(shots=100))


def test_altered_states_are_an_error(lab):
    carrier, key = hide("a message that needs several graphs, " * 3)
    nudged = carrier.copy()
    nudged[2] *= np.exp(0.01j * lab.rng.normal(size=32))
    swap = [0, 2, 1, 3, 4]
    for pair in (nudged, key), (carrier[:-1], key[:-1]), (carrier[swap], key[swap]), (key, key):
        with pytest.raises(InputError, match="altered"):
            reveal(*pair)


def test_a_damaged_file_never_gives_a_wrong_message(tmp_path):
    carrier, key = tmp_path / "carrier", tmp_path / "key"
    hide("dawn").save(carrier, key)
    whole, outcomes = carrier.read_bytes(), set()
    for place in range(0, len(whole), 5):
        flipped = whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :]
        for damaged in flipped, whole[:place]:
            carrier.write_bytes(damaged)
            try:
                outcomes.add(reveal(carrier, key))
            except InputError:
                outcomes.add(None)
    assert outcomes == {"dawn", None}


@pytest.mark.parametrize(
    ("message", "words", "error"),
    [
        ("word1 sword", WORDS, "'sword' is not in the dictionary"),
        ("a", ["a", "b", "a"], "more than once"),
        ("a", ["a"], "from 2"),
        (bytes(payload.MAX_BYTES + 1), None, "past the limit"),
    ],
    ids=["stranger", "repeat", "short", "long"],
)
def test_bad_messages(message, words, error):
    with pytest.raises(InputError, match=error):
        hide(message, words)


@pytest.mark.parametrize("byte", [b"\x00", b"\xff"])
def test_the_largest_coefficients_round_with_room_to_spare(byte, monkeypatch):
    monkeypatch.setattr(payload, "decode", lambda coefficients, _: coefficients)
    message = byte * 30_000
    errors = reveal(*hide(message)) - payload.encode(message, None)
    assert (np.abs(errors) < 0.05 * payload.spacing(None)).all()


def test_a_set_of_words_has_one_order_everywhere():
    assert reveal(*hide("word3 word1", set(WORDS)), sorted(WORDS)) == "word3 word1"


def test_commands(qg, tmp_path):
    carrier, key, copy = tmp_path / "carrier.npz", tmp_path / "key.npz", tmp_path / "copy"
    assert qg("hide", "[bold]à l'aube", "--out", carrier, "--key", key).code == 0
    assert key.stat().st_mode & 0o777 == 0o600
    assert qg("reveal", carrier, "--key", key).out == "[bold]à l'aube\n"
    assert "not a qgcore carrier" in qg("reveal", key, "--key", carrier).err

    first_key = key.read_bytes()
    assert qg("hide", "again", "--out", tmp_path / "other", "--key", key).code == 2
    assert qg("hide", "again", "--out", key, "--key", key, "--force").code == 2
    assert key.read_bytes() == first_key
    assert not (tmp_path / "other").exists()

    (secret := tmp_path / "secret").write_bytes(bytes(range(256)))
    key.chmod(0o644)
    assert qg("hide", "--file", secret, "--out", carrier, "--key", key, "--force").code == 0
    assert key.stat().st_mode & 0o777 == 0o600
    assert qg("reveal", carrier, "--key", key, "--out", copy).code == 0
    assert copy.read_bytes() == secret.read_bytes()


def test_commands_with_a_dictionary_saved_twice(qg, tmp_path):
    carrier, key, words = tmp_path / "carrier", tmp_path / "key", tmp_path / "words.txt"
    words.write_text("\n".join(WORDS))
    qg("hide", "word3  word1", "--out", carrier, "--key", key, "--dictionary", words)
    words.write_bytes("\r\n".join([*WORDS, "", ""]).encode("utf-8-sig"))
    revealed = qg("reveal", carrier, "--key", key, "--dictionary", words, "--json")
    assert json.loads(revealed.out)["message"] == "word3 word1"


def test_stored_sample_opens():
    assert reveal(SAMPLES / "carrier.npz", SAMPLES / "key.npz") == "a stored sample"
