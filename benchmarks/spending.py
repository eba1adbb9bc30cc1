"""Plays random schedules of threads, processes, kills and late charges on the stand-in for IBM.

Usage: python benchmarks/spending.py [SCHEDULES] [FIRST_SEED]. It exits 1 on any fault.
"""

import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))


def main(schedules: int = 200, first_seed: int = 0) -> None:
    with tempfile.TemporaryDirectory() as home:
        # The client must find no credentials or addresses but the stand-in's.
        for name in [name for name in os.environ if name.startswith(("QISKIT_IBM", "IBM_"))]:
            del os.environ[name]
        os.environ |= {"HOME": home, "USAGE_DATA_OPT_OUT": "True", "QISKIT_IN_PARALLEL": "TRUE"}
        os.chdir(home)
        from plugins.ibm.schedules import play, prepare
        from plugins.ibm.stand_in import StandIn

        outcomes = []
        with StandIn() as ibm:
            os.environ |= ibm.environment
            backend = prepare()
            for seed in range(first_seed, first_seed + schedules):
                ibm.reset()
                os.environ["XDG_STATE_HOME"] = f"{home}/{seed}"
                outcomes.append(play(seed, ibm, backend))
                print(seed, outcomes[-1], flush=True)
    faulty = sum(bool(outcome.faults) for outcome in outcomes)
    print(
        f"{faulty} of {schedules} schedules had a fault. They made "
        f"{sum(outcome.jobs for outcome in outcomes)} jobs, met "
        f"{sum(outcome.kills for outcome in outcomes)} kills, and "
        f"{sum(outcome.is_finished for outcome in outcomes)} finished within their budget."
    )
    sys.exit(bool(faulty))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
