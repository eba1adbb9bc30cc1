import pytest


@pytest.mark.parametrize("seed", range(4))
def test_no_schedule_overspends_pays_twice_or_loses_a_result(ibm, monkeypatch, seed):
    from plugins.ibm.schedules import play, prepare

    # Qiskit's thread pool does not survive a fork.
    monkeypatch.setenv("QISKIT_IN_PARALLEL", "TRUE")
    outcome = play(seed, ibm, prepare())
    assert outcome.jobs
    assert not outcome.faults
