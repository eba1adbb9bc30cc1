"""Files of molecules: tables of SMILES, ``.smi`` lists and SDF."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from qgcore.data.files import read_text
from qgcore.data.molecules import MAX_ATOMS, TOO_LARGE, rdkit
from qgcore.data.raw import RawGraphs, ReadOptions
from qgcore.data.sources.smiles import SMILES, read_smiles
from qgcore.data.tables.reading import MAX_BYTES, parse_table, read_table
from qgcore.data.tables.table import Table, name_key

MOLECULE_FILE = re.compile(r"(.*)\.(csv|tsv|tab|txt|smi|smiles|sdf|sd|mol)(?:\.gz)?", re.IGNORECASE)
_RECORD_END = re.compile(r"^\$\$\$\$.*\n?", re.MULTILINE)
_STRUCTURE = "(structure)"


def read_molecule_file(path: Path, options: ReadOptions) -> RawGraphs:
    match = MOLECULE_FILE.fullmatch(path.name)
    name, kind = (match[1], match[2].lower()) if match else (path.name, "csv")
    if kind in ("sdf", "sd", "mol"):
        return _read_sdf(path, name, options)
    if kind in ("smi", "smiles"):
        return read_smiles(_smiles_list(path), name, options)
    return read_smiles(
        read_table(path, expect=[options.smiles or "smiles", *SMILES]), name, options
    )


def _smiles_list(path: Path) -> Table:
    """Each line is a SMILES and perhaps a name, unless a header makes it a table."""
    text = read_text(path, MAX_BYTES)
    if "smiles" in text.lstrip().partition("\n")[0].lower():
        return parse_table(text, str(path), expect=SMILES)
    lines = {
        number: [*line.split(maxsplit=1), ""][:2]
        for number, line in enumerate(text.split("\n"), start=1)
        if line.strip() and not line.startswith("#")
    }
    frame = pd.DataFrame(lines.values(), list(lines), ["smiles", "name"])
    return Table.from_frame(frame, str(path), lambda row: f"line {frame.index[row]}")


def _read_sdf(path: Path, name: str, options: ReadOptions) -> RawGraphs:
    """Each record becomes a SMILES, so that a molecule is the same graph from either file."""
    with rdkit() as chem:
        records = {line: _fields(chem, text) for line, text in _records(read_text(path, MAX_BYTES))}
    lines = list(records)
    frame = pd.DataFrame(records.values()) if records else pd.DataFrame({_STRUCTURE: []})
    table = Table.from_frame(frame, str(path), lambda row: f"line {lines[row]}")
    raw = read_smiles(table, name, replace(options, smiles=options.smiles or _STRUCTURE))
    unreadable = f"RDKit cannot read the record, or {TOO_LARGE}"
    skipped = [
        row._replace(reason=unreadable) if not frame[_STRUCTURE][row.position] else row
        for row in raw.skipped
    ]
    return replace(raw, skipped=skipped, unused=["the atoms' coordinates"])


def _records(text: str) -> Iterator[tuple[int, str]]:
    """Each record, with the line on which it starts."""
    line, records = 1, _RECORD_END.split(text)
    for record in records if records[-1].strip() else records[:-1]:
        yield line, record
        line += record.count("\n") + 1


def _fields(chem: Any, record: str) -> dict[str, str]:
    supplier = chem.SDMolSupplier()
    supplier.SetData(f"{record}\n$$$$\n")
    molecule = next(iter(supplier), None)
    fields = {n: molecule.GetProp(n) for n in molecule.GetPropNames()} if molecule else {}
    own_name = next((name for name in fields if name_key(name) == "name"), "name")
    fields = {"name": fields.pop(own_name, record.partition("\n")[0].strip())} | fields
    is_usable = molecule is not None and molecule.GetNumAtoms() <= MAX_ATOMS
    return {_STRUCTURE: chem.MolToSmiles(molecule) if is_usable else ""} | fields
