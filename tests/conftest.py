import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from qgcore.cli.app import main
from qgcore.data import load_graphs
from toy_graphs import make_tables


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture(autouse=True, scope="session")
def private_folders(tmp_path_factory):
    """Keeps the tests away from the user's job journal and download cache."""
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("XDG_STATE_HOME", "XDG_CACHE_HOME"):
            patch.setenv(variable, str(tmp_path_factory.mktemp(variable.lower())))
        yield


@pytest.fixture
def qg(capsys):
    """Runs the command in this process: ``qg("backends", "--json").json``."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def real_data():
    """Finds a real data set by its file or folder name, or skips the test."""
    folder = os.environ.get("QGCORE_DATA")

    def find(name):
        if not folder or not (Path(folder) / name).exists():
            pytest.skip(f"needs {name} in the folder that QGCORE_DATA names")
        return Path(folder) / name

    return find


@pytest.fixture(scope="session")
def toy_tables():
    return make_tables


@pytest.fixture(scope="session")
def toy():
    return load_graphs(make_tables())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    return _fail_skipped_import((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_skipped_import((yield))


def _fail_skipped_import(report):
    """CI installs every SDK, so a test skipped for the lack of one is a failure there."""
    if os.environ.get("CI") and report.skipped and "could not import" in str(report.longrepr):
        report.outcome = "failed"
    return report
