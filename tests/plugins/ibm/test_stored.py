"""What runs on a device leave on disk: a job with tiles, its result, and a characterization."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from plugins.ibm.circuits import device, embedding, values_for
from qgcore import InputError, characterize, get_backend, run, save_report
from qgcore.spending import Job, read_jobs
from qgcore.spending.state import folder

pytest.importorskip("qiskit_ibm_runtime")

SAMPLES = Path(__file__).with_name("samples")
CIRCUIT = embedding(2, layers=1)
VALUES = values_for(CIRCUIT, 3)


@pytest.fixture
def stored(isolated):
    """The journal of a run on two tiles, interrupted after its result had come."""
    record = json.loads((SAMPLES / "job-2-tiles.json").read_text())["job"]
    for name in ("jobs", "results"):
        folder(name).mkdir(parents=True)
    shutil.copy(SAMPLES / "job-2-tiles.json", Job(**record).path)
    shutil.copy(SAMPLES / "job-result-1.json", folder("results") / f"{record['tag']}.json")
    return read_jobs()[0]


def test_a_kept_result_with_tiles_answers_its_run_for_free(ibm, stored):
    found = run(CIRCUIT, *VALUES, backend=device(shots=4096))
    assert (ibm.posts, stored.contents["parts"][0][4]) == (0, 2)
    np.testing.assert_allclose(found, run(CIRCUIT, *VALUES), atol=0.05)


def test_a_result_cut_short_is_named(stored):
    whole = stored.result_path.read_bytes().strip()
    for length in range(0, len(whole), 17):
        stored.result_path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=rf"{stored.tag}\.json is cut short"):
            stored.answers()


@settings(
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.integers(1, 4), st.integers(1, 5), st.integers(1, 3), st.integers(5, 40))
def test_any_tiles_shots_come_back_from_disk(tmp_path_factory, rows, tiles, width, shots):
    from qgcore_qiskit.ibm.decoding import decode, tally
    from qgcore_qiskit.ibm.packing import Part

    part = Part(0, 0, rows, list(range(tiles * width)), tiles)
    bits = np.random.default_rng(shots).random((rows, -(-shots // tiles), tiles * width)) < 0.4
    with patch.dict(os.environ, XDG_STATE_HOME=str(tmp_path_factory.mktemp("state"))):
        job = Job("0f3c", "call", "ibm_perth", rows, shots, 3, contents={"parts": [part]})
        job.save()
        job.keep_answers(tally([bits], [part], shots))
        (job,) = read_jobs()
        (measured,) = decode([Part(*fields) for fields in job.contents["parts"]], job.answers())
    # Execution after execution and tile after tile, a row takes the first of its shots.
    outcomes = bits.reshape(rows, -1, width)[:, :shots].astype(int).astype(str)
    assert measured.answer == [Counter(map("".join, row)) for row in outcomes]


def test_a_characterization_is_written_and_shown_as_its_sample_is(tmp_path):
    found = characterize(get_backend("fake_brisbane", layout=[3, 4, 5], shots=256, seed=0))
    save_report(found, tmp_path / "chip")
    files = tmp_path / "chip/chip.json", SAMPLES / "characterization-1.json"
    written, sample = (json.loads(file.read_text()) for file in files)
    assert (written.keys(), written["version"]) == (sample.keys(), sample["version"])
    for name in ("couplers", "qubits"):
        frame = found.to_frame(name)
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / f"chip/{name}.csv"), frame)
        for row, kept in zip(written[name], sample[name], strict=True):
            assert row.keys() == kept.keys()
    for row, kept in zip(found.to_frame().itertuples(), sample["couplers"], strict=True):
        assert [row.source, row.target] == kept["qubits"]
        assert row.zz_khz == pytest.approx(kept["zz_khz"], abs=1)
    shown = found._repr_html_()
    assert all(part in shown for part in ("2 of 2 couplers", "zz_khz", "<img"))
    with pytest.raises(InputError, match="qubits"):
        found.to_frame("qbits")
