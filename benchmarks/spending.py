"""Plays random schedules of threads, processes, kills and late charges on the stand-in for IBM.

Usage: python benchmarks/spending.py [SCHEDULES] [FIRST_SEED]. It exits 1 on any fault.
"""

import os
import sys

from loopback import stand_in


def main(schedules: int = 200, first_seed: int = 0) -> None:
    os.environ["QISKIT_IN_PARALLEL"] = "TRUE"  # Qiskit's thread pool does not survive a fork.
    outcomes = []
    with stand_in() as ibm:
        from plugins.ibm.schedules import play, prepare

        backend = prepare()
        for seed in range(first_seed, first_seed + schedules):
            ibm.reset()
            os.environ["XDG_STATE_HOME"] = f"{os.environ['HOME']}/{seed}"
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
