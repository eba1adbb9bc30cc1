"""All that is asked of RDKit: atoms and bonds, scaffolds and fingerprints."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from qgcore.errors import InputError

if TYPE_CHECKING:
    from qgcore.data.graphs import GraphSet

MAX_ATOMS = 1_000
"""Finding a scaffold takes time that grows with the cube of a molecule's size."""
MAX_SMILES_LENGTH = 10_000
FINGERPRINT_BITS = 2048
TOO_LARGE = f"it is over the limit of {MAX_ATOMS:,} atoms"

ATOM_NUMBERS = ("mass", "aromatic")
ATOM_CATEGORIES = ("element", "degree", "charge", "hydrogens", "hybridisation", "ring", "chirality")
BOND_NUMBERS = ("conjugated", "in_ring")
BOND_CATEGORIES = ("bond", "stereo")

_LAST_COMMON_ELEMENT, _IODINE = 36, 53
_LARGE_RING = 8


@contextmanager
def rdkit() -> Iterator[Any]:
    """``rdkit.Chem``, with its log silenced: faults are reported by line instead."""
    try:
        from rdkit import Chem, rdBase
    except ImportError as error:
        raise InputError(
            'Molecules need RDKit, the extra "molecules". Install it with: '
            'pip install ".[molecules]"'
        ) from error
    with rdBase.BlockLogs():
        yield Chem


def parse(chem: Any, smiles: str) -> Any:
    """The molecule, or a phrase that says why there is none."""
    if not smiles:
        return "it has no SMILES"
    if len(smiles) > MAX_SMILES_LENGTH:
        return f"its SMILES is over the limit of {MAX_SMILES_LENGTH:,} characters"
    params = chem.SmilesParserParams()
    params.parseName = False  # Else "C C" would pass for methane, named C.
    # RDKit stops without a word at the first character that is not ASCII.
    if smiles.isascii() and (molecule := chem.MolFromSmiles(smiles, params)) is not None:
        return molecule if molecule.GetNumAtoms() <= MAX_ATOMS else TOO_LARGE
    params.sanitize = params.removeHs = False
    draft = chem.MolFromSmiles(smiles, params) if smiles.isascii() else None
    problems = [] if draft is None else chem.DetectChemistryProblems(draft)
    why = f" ({' '.join(problems[0].Message().split())})" if problems else ""
    return f"{smiles[:80]!r} is not a valid SMILES{why}"


def atoms_of(molecule: Any) -> Iterator[tuple]:
    """`ATOM_NUMBERS` and `ATOM_CATEGORIES` of each atom. None depends on the atoms' order."""
    rings = molecule.GetRingInfo()
    for index in range(molecule.GetNumAtoms()):
        atom = molecule.GetAtomWithIdx(index)
        number = atom.GetAtomicNum()
        yield (
            atom.GetMass(),
            atom.GetIsAromatic(),
            atom.GetSymbol()
            if 0 < number <= _LAST_COMMON_ELEMENT or number == _IODINE
            else "other",
            min(atom.GetTotalDegree(), 6),
            max(-3, min(atom.GetFormalCharge(), 3)),
            min(atom.GetTotalNumHs(), 4),
            atom.GetHybridization(),
            min(rings.MinAtomRingSize(index), _LARGE_RING),
            _chirality(atom) if atom.GetChiralTag() else "achiral",
        )


def _chirality(atom: Any) -> str:
    """R or S. RDKit's own tag, clockwise or not, changes with how the SMILES is written."""
    return atom.GetProp("_CIPCode").upper() if atom.HasProp("_CIPCode") else "other"


def bonds_of(molecule: Any) -> Iterator[tuple[int, int, tuple]]:
    """The ends of each bond, and its `BOND_NUMBERS` and `BOND_CATEGORIES`."""
    for index in range(molecule.GetNumBonds()):
        bond = molecule.GetBondWithIdx(index)
        kind = bond.GetIsConjugated(), bond.IsInRing(), bond.GetBondType(), bond.GetStereo()
        yield bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), kind


def scaffolds(graphs: GraphSet) -> list[str]:
    """Each molecule's Bemis-Murcko scaffold, less stereochemistry. Without a ring it is empty."""
    with rdkit() as chem:
        from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

        parsed = _molecules(chem, graphs, "Scaffolds")
        return [MurckoScaffoldSmiles(mol=molecule) or "" for molecule in parsed]


def fingerprints(graphs: GraphSet) -> NDArray[np.uint8]:
    """(graphs, 2048) Morgan fingerprints of radius 2, as counts up to 255."""
    counts = np.empty((len(graphs), FINGERPRINT_BITS), np.uint8)
    with rdkit() as chem:
        from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

        generator = GetMorganGenerator(radius=2, fpSize=FINGERPRINT_BITS)
        for row, molecule in zip(counts, _molecules(chem, graphs, "Fingerprints"), strict=True):
            row[:] = np.minimum(generator.GetCountFingerprintAsNumPy(molecule), 255)
    return counts


def _molecules(chem: Any, graphs: GraphSet, things: str) -> Iterator[Any]:
    """From the graphs' own SMILES, or from a column of them beside graphs of another source."""
    column = next((name for name in graphs.properties if str(name).lower() == "smiles"), None)
    if graphs.all_smiles is None and column is None:
        raise InputError(
            f"{things} need molecules, and the graphs of {graphs.name} have no SMILES. Give a "
            "SMILES table or an SDF file."
        )
    if (smiles := graphs.smiles) is None:
        smiles = tuple(graphs.properties[column].loc[graphs.rows.tolist()].fillna(""))
    for name, text in zip(graphs.ids, smiles, strict=True):
        if isinstance(molecule := parse(chem, str(text)), str):
            raise InputError(
                f"Graph {name} of {graphs.name} is no molecule: {molecule}. Correct it."
            )
        yield molecule
