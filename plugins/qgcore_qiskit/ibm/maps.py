"""A chip's graph, and what IBM's calibration reports about its idle qubits."""

from collections.abc import Sequence

import numpy as np

from qgcore.backends import ChipMap
from qgcore_qiskit.ibm.chip import Chip
from qgcore_qiskit.ibm.tiles import Link


def describe(chip: Chip, layout: Sequence[int] | None) -> ChipMap:
    """The whole chip, or the part of it that a layout names."""
    target = chip.target
    qubits = tuple(range(target.num_qubits) if layout is None else layout)
    number = {qubit: index for index, qubit in enumerate(qubits)}
    pairs = [pair for pair in _couplers(chip) if number.keys() >= set(pair)]
    zz, lives = static_zz(chip), [target.qubit_properties[qubit] for qubit in qubits]
    positions = getattr(chip.device.configuration(), "coords", None) or ()
    if len(positions) != target.num_qubits:
        positions = np.full((target.num_qubits, 2), np.nan)
    return ChipMap(
        qubits,
        is_offered=np.array([_is_offered(chip, qubit) for qubit in qubits]),
        couplers=tuple((number[first], number[second]) for first, second in pairs),
        zz=np.array([zz.get(pair, np.nan) for pair in pairs]),
        t1=np.array([own.t1 or np.nan for own in lives]),
        t2=np.array([own.t2 or np.nan for own in lives]),
        positions=np.array(positions, float)[list(qubits)],
        tick=chip.tick,
    )


def static_zz(chip: Chip) -> dict[Link, float]:
    """ζ in hertz, for the couplers that have one. IBM gives −ζ in gigahertz, or 0 for none.

    An entry's name runs the two qubits' numbers together, so it is looked up from the coupler.
    """
    stated = {entry.name: entry.value for entry in chip.device.properties().general}
    found = {
        (a, b): stated.get(f"zz_{a}{b}") or stated.get(f"zz_{b}{a}") for a, b in _couplers(chip)
    }
    return {pair: -1e9 * value for pair, value in found.items() if value}


def _couplers(chip: Chip) -> list[Link]:
    """Also those whose gate is broken, since their qubits still interact."""
    pairs = chip.device.configuration().coupling_map or ()
    return sorted({(min(pair), max(pair)) for pair in pairs})


def _is_offered(chip: Chip, qubit: int) -> bool:
    return all((qubit,) in chip.target[name] for name in {"measure", "sx"} & chip.target.keys())
