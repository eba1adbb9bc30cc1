"""Real processes, signals and a Dask cluster on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from qgcore.errors import InputError, RunError
from qgcore.progress import watching
from qgcore.study import load_study, run_study, workers

SETTINGS = {"embedders": "qfe-exp,none", "folds": 2, "trials": 6, "hidden": 8, "epochs": 15}
QG = [sys.executable, "-c", "from qgcore.cli.app import main; main()"]

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def recorded_trials(folder):
    journal = folder / "optuna.log"
    return journal.read_text().count('"half_width"') if journal.exists() else 0


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def started(*command, **options):
    """A process as at a terminal, where Ctrl-C is not ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, process_group=0, text=True, **options) as process:
        signal.signal(signal.SIGINT, before)
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def undisturbed(graph_folder, tmp_path, in_threads, outcome):
    """What the study finds in this process."""
    return outcome(run_study(graph_folder, tmp_path / "undisturbed", **SETTINGS))


def test_the_command_resumes_after_ctrl_c_and_a_kill(graph_folder, tmp_path, undisturbed, outcome):
    out = tmp_path / "study"
    options = [f"--{name}={value}" for name, value in SETTINGS.items()]
    command = [*QG, "study", graph_folder, *options, "--workers=1", f"--out={out}"]

    with started(*command, stderr=subprocess.PIPE) as first:
        wait_until(lambda: recorded_trials(out) >= 2)
        first.send_signal(signal.SIGSTOP)
        with pytest.raises(InputError, match="Another study is running"):
            run_study(graph_folder, out, **SETTINGS)
        os.killpg(first.pid, signal.SIGINT)
        first.send_signal(signal.SIGCONT)
        message = first.communicate()[1]
    assert first.returncode == 130
    assert "same command resumes" in message
    assert "Traceback" not in message

    kept, before = (out / "optuna.log").read_text(), recorded_trials(out)
    with started(*command, stderr=subprocess.DEVNULL) as second:
        wait_until(lambda: recorded_trials(out) >= before + 2)
        orphans = psutil.Process(second.pid).children(recursive=True)
    assert orphans
    wait_until(lambda: all(map(is_gone, orphans)))

    assert recorded_trials(out) < 24
    assert outcome(run_study(graph_folder, out, **SETTINGS)) == undisturbed
    assert (out / "optuna.log").read_text().startswith(kept)
    assert recorded_trials(out) == 24


def test_sigterm_stops_the_command_and_its_workers_quietly(graph_folder, tmp_path):
    options = [f"--{name}={value}" for name, value in (SETTINGS | {"trials": 500}).items()]
    command = [*QG, "study", graph_folder, *options, "--workers=1", f"--out={tmp_path}"]
    with started(*command, stderr=subprocess.PIPE) as study:
        wait_until(lambda: recorded_trials(tmp_path))
        study.terminate()
        message = study.communicate()[1]
    assert study.returncode == 143
    assert message.endswith(f"The same command resumes the study in {tmp_path}.\n")


@pytest.fixture
def scheduler():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", protocol="tcp://", dashboard_address=None
    ) as cluster:
        yield cluster


def test_a_dask_cluster_with_its_own_disks_survives_a_lost_worker(
    graph_folder, tmp_path, scheduler, undisturbed, outcome, monkeypatch
):
    address, out = scheduler.scheduler_address, Path("study")
    command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host=127.0.0.1"]
    command += ["--no-dashboard", "--no-nanny", "--nthreads=2"]
    for name in ("here", "there"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "here")
    data = os.path.relpath(graph_folder)
    remote = {"cwd": tmp_path / "there", "stderr": subprocess.DEVNULL}

    with started(*command, **remote) as lost, started(*command, **remote):
        wait_until(lambda: len(scheduler.scheduler.workers) == 2)

        def kill_one(task, done, total, detail):
            if detail.startswith("5 of"):
                lost.kill()

        with watching(kill_one):
            run_study(data, out, scheduler=address, **SETTINGS)
        assert lost.poll() == -signal.SIGKILL
    assert outcome(load_study(out)) == undisturbed
    assert recorded_trials(out) == 24
    assert not any((tmp_path / "there").iterdir())


def test_a_lost_scheduler_ends_the_study_with_a_clear_error(
    graphs, tmp_path, scheduler, monkeypatch
):
    monkeypatch.setattr(workers, "SECONDS_TO_CONNECT", 1)
    address = scheduler.scheduler_address
    with ThreadPoolExecutor(1) as thread:
        study = thread.submit(run_study, graphs, tmp_path, scheduler=address, **SETTINGS)
        wait_until(lambda: scheduler.scheduler.tasks)
        scheduler.close()
        with pytest.raises(RunError, match="same command resumes"):
            study.result()
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        run_study(graphs, tmp_path, scheduler=address, **SETTINGS)


def test_a_plugin_joins_by_name_from_a_script_with_no_main_guard(graph_folder, tmp_path):
    (tmp_path / "blind.py").write_text(
        "import qgcore\n"
        "class Blind(qgcore.Embedder):\n"
        "    def forward(self, x):\n"
        "        return 0 * x\n"
    )
    (metadata := tmp_path / "blind-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: blind\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[qgcore.embedders]\nblind = blind:Blind\n")
    (tmp_path / "script.py").write_text(
        "import json, sys, qgcore.study\n"
        "study = qgcore.study.run_study(sys.argv[1], 'out', embedders='blind,none', folds=5,\n"
        "                               trials=1, epochs=15, hidden=8, workers=1)\n"
        "print(json.dumps([study.verdict.reasons, 'torch' in sys.modules]))\n"
    )
    command = [sys.executable, "script.py", graph_folder]
    (reason,), used_torch = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert reason.startswith("blind is worse than none")
    assert not used_torch
