import pytest


@pytest.fixture(autouse=True)
def empty_journal(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
