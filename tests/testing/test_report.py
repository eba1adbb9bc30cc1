from qgcore.testing import CHECKS, CheckResult, Conformance


def test_a_report_shows_both_routes_and_what_failed():
    passed = tuple(CheckResult(name, "passed") for name in CHECKS)
    failed = (CheckResult("qubit order", "failed", "<wrong>"), *passed[1:])
    report = Conformance("mine", passed, Conformance("mine:own", failed))
    frame = report.to_frame()
    assert len(frame) == 2 * len(CHECKS)
    assert frame[frame["status"] == "failed"].to_numpy().tolist() == [
        ["mine:own", "qubit order", "failed", "<wrong>"]
    ]
    page = report._repr_html_()
    assert all(part in page for part in (report.verdict, "&lt;wrong&gt;", *CHECKS))
