"""Whether to believe a fit to counts, in words."""

from typing import NamedTuple

import numpy as np

from qgcore.qgrnn.counts.misfit import Misfit, Omitted
from qgcore.qgrnn.fitting.results import Status
from qgcore.qgrnn.hamiltonians.terms import Terms

# A model is wrong if it leaves this share of some qubit's signal, or if a few omitted terms would
# explain this share of its misfit. At short times much of the signal is the preparation's, whatever
# the model. In a record all of it must be earned, and half its variance is enough.
MOST_LEFTOVER, MOST_RECORD_LEFTOVER, MOST_OMITTED_SHARE = 0.4, 0.5**0.5, 0.5


class Evidence(NamedTuple):
    terms: Terms
    p_value: float
    explains: bool
    dispersion: float
    leftover: float
    misfit: Misfit
    omitted: list[Omitted]
    is_open: np.ndarray
    is_disputed: np.ndarray
    unsettled_width: int
    """That of the widest clusters if they still moved the answer, or else 0."""
    has_rough_decay: bool
    is_record: bool
    is_rydberg: bool


def verdict(evidence: Evidence) -> tuple[Status, str]:
    """The gravest fault is the status. The message gives every one."""
    terms, faults = evidence.terms, list[tuple[Status, str]]()

    def some(is_named: np.ndarray) -> str:
        names = np.compress(is_named, terms.names).tolist()
        return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if names[8:] else "")

    if evidence.unsettled_width:
        return "undetermined", (
            "The times are too long for a fit from marginals: its answer still moves when the "
            f"clusters grow to {evidence.unsettled_width} spins. Measure at shorter times."
        )
    is_wrong = not evidence.explains and (
        evidence.leftover > (MOST_RECORD_LEFTOVER if evidence.is_record else MOST_LEFTOVER)
        or sum(own.share for own in evidence.omitted) > MOST_OMITTED_SHARE
    )
    if is_wrong:
        return "unexplained", _wrong_model(evidence)
    if evidence.is_open.any():
        cure = "Add shots, other bases or longer times, or name the edges."
        faults.append(("undetermined", f"The counts leave {some(evidence.is_open)} open. {cure}"))
    if (is_disputed := evidence.is_disputed & ~evidence.is_open).any():
        message = (
            f"Another Hamiltonian, with other signs or values of {some(is_disputed)}, explains the "
            "counts as well. To tell them apart, prepare and measure every qubit in X, Y and Z, at "
            "several times."
        )
        message += " Where a sign is hidden, V and Ω are given as positive." * evidence.is_rydberg
        faults.append(("ambiguous", message))
    if not evidence.explains:
        message = (
            f"The model describes the counts, but not to shot noise (p = {evidence.p_value:.1g}). "
            f"It leaves up to {evidence.leftover:.0%} of a qubit's signal, and the errors are "
            f"widened by up to {evidence.dispersion**0.5:.2f} times to match. {_where(evidence)}"
        )
        faults.append(("approximate", message))
    if evidence.has_rough_decay:
        message = (
            "The qubits decay, which for this system is modelled as acting after the evolution. "
            "That can bias the terms by more than their errors. Measure at shorter times."
        )
        faults.append(("approximate", message))
    if faults:
        return faults[0][0], " ".join(message for _, message in faults)
    return "converged", f"The model explains the counts (p = {evidence.p_value:.2g})."


def _wrong_model(evidence: Evidence) -> str:
    terms = evidence.terms
    doubts = ["the terms", "the qubit order", "the times and steps"]
    doubts += ["the edges"] * (not terms.is_complete)
    cure = (
        " This model fixes X at 1, which assumes a unit of time. Learn X too with --transverse, or "
        "try --terms all."
    ) * bool(terms.fixed)
    return (
        f"No {'Ising graph' if terms.is_ising else 'Hamiltonian of these terms'} was found that "
        f"explains the counts (p = {evidence.p_value:.1g}). The best leaves up to "
        f"{evidence.leftover:.0%} of a qubit's signal. {_where(evidence)} "
        f"Check {', '.join(doubts[:-1])} and {doubts[-1]}.{cure}"
    )


def _where(evidence: Evidence) -> str:
    qubits, (first, last) = evidence.misfit.qubits, evidence.misfit.times
    place = f"qubit {qubits[0]}" if len(qubits) == 1 else f"qubits {qubits[0]} and {qubits[1]}"
    where = f"The misfit is largest on {place}, at times from {first:.3g} to {last:.3g}."
    if not evidence.omitted:
        return f"{where} No omitted term on one or two qubits would explain much of it."
    (string, value, share), *others = evidence.omitted
    more = f", and {' and '.join(str(own.string) for own in others)} some more" * bool(others)
    return (
        f"{where} The term {string}, at about {value:.2g}, would explain {share:.0%} of it{more}."
    )
