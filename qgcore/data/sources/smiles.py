"""Molecules from a table with a column of SMILES."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from qgcore.data import molecules
from qgcore.data.encoding import Column
from qgcore.data.leaks import is_id_name
from qgcore.data.raw import RawGraphs, ReadOptions, check_size
from qgcore.data.skipped import Skipped
from qgcore.data.tables.table import Table, choose_columns, listing, name_key
from qgcore.errors import InputError
from qgcore.progress import report

SMILES = ("smiles", "canonical_smiles", "isomeric_smiles", "smi")
_VAGUER_NAMES = ("mol", "molecule", "structure", "drug")
_MOLECULE = "molecule:"  # sets a table's own columns apart from those of the atoms
_REPORT_EVERY = 2_000


def read_smiles(table: Table, name: str, options: ReadOptions) -> RawGraphs:
    column = _smiles_column(table, options.smiles)
    others = [other for other in table.columns if other != column]
    smiles = table.text(column, "")
    ids = smiles
    for better in table.find("name"), next(filter(is_id_name, others), None):
        if better in others:
            ids = np.where((names := table.text(str(better), "")) == "", ids, names)

    # Atoms and bonds are of few kinds, so each is held as the number of its kind.
    atom_kinds: dict[tuple, int] = defaultdict(count().__next__)
    bond_kinds: dict[tuple, int] = defaultdict(count().__next__)
    atoms, bonds, rows, sizes, skipped = array("q"), array("q"), [], [], []
    with molecules.rdkit() as chem:
        for row, text in enumerate(smiles):
            if row and not row % _REPORT_EVERY:
                report(f"Reading {name}", row, len(smiles))
            if isinstance(molecule := molecules.parse(chem, text), str):
                skipped.append(Skipped(row, ids[row], table.locate(row), molecule))
                continue
            start = len(atoms)
            atoms.extend(map(atom_kinds.__getitem__, molecules.atoms_of(molecule)))
            for first, second, kind in molecules.bonds_of(molecule):
                bonds.extend((start + first, start + second, bond_kinds[kind]))
            rows.append(row)
            sizes.append(len(atoms) - start)
            check_size(f"The top of {name}", len(atoms))
    if len(smiles) > _REPORT_EVERY:
        report(f"Reading {name}", len(smiles), len(smiles))
    if not rows:
        why = f" At {skipped[0].place}, {skipped[0].reason}." if skipped else ""
        raise InputError(f"There is no molecule in column {column!r} of {table.name}.{why}")

    properties = table.part(others, np.array(rows))
    graph_of_node, links = np.repeat(np.arange(len(rows)), sizes), np.reshape(bonds, (-1, 3))
    columns = _columns(atom_kinds, atoms, molecules.ATOM_NUMBERS, molecules.ATOM_CATEGORIES)
    columns += [
        Column(properties, other, None, graph_of_node, is_vouched=True, title=_MOLECULE + other)
        for other in _named_features(properties, options)
    ]
    return RawGraphs(
        name,
        ids[rows].tolist(),
        graph_of_node,
        links[:, :2].T.astype(np.int64),
        columns,
        properties,
        targets=None,
        named=True,
        edge_columns=_columns(
            bond_kinds, links[:, 2], molecules.BOND_NUMBERS, molecules.BOND_CATEGORIES
        ),
        edges_named=True,
        smiles=smiles[rows].tolist(),
        rows=np.array(rows),
        skipped=skipped,
    )


def _smiles_column(table: Table, given: str | None) -> str:
    if given is not None:
        return choose_columns([given], table.columns, table.name)[0]
    similar = [column for column in table.columns if "smiles" in name_key(column)]
    if len(similar) > 1 and not table.find("smiles"):
        raise InputError(
            f"Any of {listing(similar)} in {table.name} could hold the molecules. Name one with "
            "--smiles (smiles=)."
        )
    if (column := table.find(*SMILES, *similar, *_VAGUER_NAMES)) is None:
        raise InputError(
            f"{table.name} has no column 'smiles'; its columns are {listing(table.columns, 40)}. "
            "Name the molecules' column with --smiles (smiles=). For other graphs, give a folder "
            "with nodes.csv and edges.csv, or the tables as {'nodes': ..., 'edges': ...}."
        )
    return column


def _named_features(properties: Table, options: ReadOptions) -> list[str]:
    wanted = options.features or ()
    if (trained := options.encoding) is not None:
        titles = [*trained["attributes"], *trained["categories"]]
        wanted = [title.removeprefix(_MOLECULE) for title in titles if title.startswith(_MOLECULE)]
    return choose_columns(wanted, properties.columns, properties.name)


def _columns(
    kinds: Iterable[tuple], rows: Any, numbers: tuple[str, ...], categories: tuple[str, ...]
) -> list[Column]:
    cells = [[_spelt(cell) for cell in kind] for kind in kinds]
    table = Table.from_frame(pd.DataFrame(cells, columns=[*numbers, *categories]), "the molecules")
    rows = np.array(rows, np.int64)
    return [
        Column(table, name, name in categories, rows, is_vouched=True) for name in table.columns
    ]


def _spelt(cell: Any) -> Any:
    """RDKit's enumerations by name, which is steadier across its releases than their numbers."""
    return cell.name.lower().removeprefix("stereo") if hasattr(cell, "name") else cell
