"""One small circuit, copied onto many tiles of a chip. Every tile runs every row."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import pairwise

from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import SessionEquivalenceLibrary
from qiskit.transpiler import PassManager, TranspilerError
from qiskit.transpiler.passes import BasisTranslator, GateDirection, Optimize1qGatesDecomposition

from qgcore.ir import Circuit
from qgcore_qiskit.ibm.chip import Chip, Compiled, compact, instructions, without_idle_qubits
from qgcore_qiskit.ibm.references import References, find_references
from qgcore_qiskit.ibm.tiles import Tile
from qgcore_qiskit.translation import REGISTER

MOST_TILE_QUBITS = 12
MOST_TILE_BITS = 10
"""Corrections are tables over all of a tile's outcomes."""


class Mosaic:
    """The tiles that a chip has for a circuit. With fewer than two, it runs alone."""

    def __init__(self, chip: Chip, circuit: Circuit) -> None:
        self._chip, self._source = chip, without_idle_qubits(circuit)
        self.tiles: list[Tile] = []
        self.on = lru_cache(maxsize=4)(self._on)
        if self._source.n_qubits > MOST_TILE_QUBITS:
            return
        own = compact(chip.compile(circuit, None).circuit)
        if own.num_clbits > MOST_TILE_BITS:
            return
        routes = [r for r in (own, *self._along_a_line(own)) if r.num_qubits <= MOST_TILE_QUBITS]
        options = [(route, chip.floor.tiles(instructions(route))) for route in routes]
        # A tile's worth, in shots, is the square of its signal.
        self._route, self.tiles = max(
            options, key=lambda pair: sum(tile.fidelity**2 for tile in pair[1]), default=(own, [])
        )

    @cached_property
    def references(self) -> References | None:
        return find_references(self._source) if self._route.num_nonlocal_gates() else None

    def _on(self, n_tiles: int) -> Compiled:
        """The circuit on its best tiles. An outcome lists the first tile's bits first."""
        target, width = self._chip.target, self._route.num_clbits
        wide = QuantumCircuit(target.num_qubits)
        wide.add_register(ClassicalRegister(n_tiles * width, REGISTER))
        for place, tile in enumerate(reversed(self.tiles[:n_tiles])):
            bits = range(place * width, (place + 1) * width)
            wide.compose(self._route, tile.qubits, bits, inplace=True)
        if not all(target.instruction_supported(*step) for step in instructions(wide)):
            # Some couplers take their gate only the other way round.
            translate = BasisTranslator(SessionEquivalenceLibrary, None, target)
            shorten = Optimize1qGatesDecomposition(target=target)
            wide = PassManager([GateDirection(None, target), translate, shorten]).run(wide)
        return replace(self._chip.judge(wide, n_tiles), references=self.references)

    def _along_a_line(self, route: QuantumCircuit) -> list[QuantumCircuit]:
        """The transpiler prefers junctions and rings, but far more lines fit on a chip."""
        n_qubits = self._source.n_qubits
        links = {frozenset(on) for _, on in instructions(route) if len(on) == 2}
        is_line = all(sum(qubit in link for link in links) <= 2 for qubit in range(n_qubits))
        if route.num_qubits == n_qubits and is_line and len(links) < n_qubits:
            return []
        for line in self._chip.floor.places(n_qubits, tuple(pairwise(range(n_qubits))))[:1]:
            with suppress(TranspilerError):
                return [compact(self._chip.fit(self._source, within=line.tolist()))]
        return []


mosaic = lru_cache(maxsize=256)(Mosaic)
