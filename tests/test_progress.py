from types import SimpleNamespace

from qgcore import progress


def test_a_long_task_is_logged_now_and_then_when_nobody_watches(monkeypatch, caplog):
    clock = iter([0, 4, 11, 15, 22, 23, 99])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    for done in (0, 1, 2, 3, 4, 5, 0):
        progress.report("Work", done, 5)
    assert caplog.messages == ["Work: 40%", "Work: 80%"]
