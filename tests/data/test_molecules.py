import gzip
import sys

import numpy as np
import pandas as pd
import pytest

from qgcore.data import fingerprints, load_graphs, molecules, scaffolds
from qgcore.errors import InputError

Chem = pytest.importorskip("rdkit.Chem")

TABLE = """Solubility, spring run

mol_id,smiles,other model,logS
a,CCO,1.0,1.1
b,C1CC,0.0,0.3
c,[Na+].[Cl-],0.7,0.8
d,,0.0,0.1
e,C,-1.0,-0.9
f,c1ccccc1C(=O)O,-1.5,
g,N(C)(C)(C)C,0.0,0.2
"""


def active(names, row):
    return {name for name, value in zip(names, row, strict=True) if value == 1}


@pytest.fixture
def table(folder):
    return folder({"sol.csv": TABLE}) / "sol.csv"


def test_a_table_keeps_salts_and_single_atoms_and_lists_what_it_skips(table):
    graphs = load_graphs(table, target="logs")
    assert (graphs.name, graphs.task, graphs.target_names) == ("sol", "regression", ("logS",))
    assert (graphs.ids, graphs.sizes.tolist()) == (("a", "c", "e"), [3, 2, 1])
    assert graphs.targets.ravel().tolist() == [1.1, 0.8, -0.9]
    assert (graphs.rows.tolist(), graphs.smiles) == ([0, 2, 4], ("CCO", "[Na+].[Cl-]", "C"))
    assert [(row.position, row.id, row.place) for row in graphs.skipped] == [
        (1, "b", "line 5"),
        (3, "d", "line 7"),
        (5, "f", "line 9"),
        (6, "g", "line 10"),
    ]
    reasons = "'C1CC' is not a valid", "no SMILES", "no target", "valence"
    assert all(part in row.reason for part, row in zip(reasons, graphs.skipped, strict=True))
    assert "'other model'" in graphs.unused[0]
    assert not any("model" in name for name in graphs.feature_names)


def test_molecules_to_predict_need_no_target_and_keep_their_rows(table):
    trained = load_graphs(table, target="logS")
    again = load_graphs(table, encoding=trained.encoding)
    assert again.rows.tolist() == [0, 2, 4, 5]
    np.testing.assert_array_equal(again.targets.ravel(), [1.1, 0.8, -0.9, np.nan])
    new = load_graphs(pd.DataFrame({"SMILES": ["?", "C"], "price": 3}), encoding=trained.encoding)
    assert (new.targets, new.rows.tolist(), new.n_edge_features) == (
        None,
        [1],
        trained.n_edge_features,
    )
    np.testing.assert_array_equal(new.features, trained.subset([2]).features)
    with pytest.warns(UserWarning, match="never saw 'Br'"):
        load_graphs(["Br"], encoding=trained.encoding)


def test_atoms_and_bonds_are_described_as_a_chemist_would():
    graphs = load_graphs(["C[C@H]([NH3+])/C=C/c1ccccc1"])
    atoms = [active(graphs.feature_names, row) for row in graphs.features]
    assert atoms[1] == {
        *("element=C", "degree=4", "charge=0", "hydrogens=1"),
        *("hybridisation=sp3", "ring=0", "chirality=S"),
    }
    assert {"element=N", "charge=1", "hydrogens=3"} < atoms[2]
    assert {"aromatic", "ring=6", "hybridisation=sp2"} < atoms[6]
    assert graphs.features[2, 0] == pytest.approx(14.007)
    bonds = {
        tuple(ends): active(graphs.edge_feature_names, row)
        for ends, row in zip(graphs.edges.T.tolist(), graphs.edge_features, strict=True)
    }
    assert len(bonds) == 22
    assert bonds[3, 4] == bonds[4, 3] == {"bond=double", "conjugated", "stereo=e"}
    assert bonds[5, 6] == {"bond=aromatic", "conjugated", "in_ring", "stereo=none"}


def test_a_molecule_is_the_same_however_it_is_written():
    distinct = ["C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O", "F/C=C/Cl", "F/C=C\\Cl", "c1cc2CCc2cc1N"]
    spellings = [
        Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 8, randomSeed=1)
        for smiles in distinct
    ]
    graphs = load_graphs([smiles for group in spellings for smiles in group])
    assert graphs.identities.tolist() == np.repeat(range(5), 8).tolist()


@pytest.mark.parametrize(
    "smiles", ["C C", "CCOé", "C" * (molecules.MAX_ATOMS + 1), "C" * 10**6], ids=range(4)
)
def test_part_of_a_cell_never_passes_for_the_molecule(smiles):
    assert [row.position for row in load_graphs([smiles, "O"]).skipped] == [0]


def test_every_kind_of_file_gives_the_same_molecules(tmp_path):
    smiles, values = ["C[C@H](N)C(=O)O", "[Na+].[Cl-]", "F/C=C/Cl"], [0.5, 1.5, -2.0]
    objects = list(map(Chem.MolFromSmiles, smiles))
    with Chem.SDWriter(str(tmp_path / "set.sdf")) as writer:
        for molecule, name, value in zip(objects, "abc", values, strict=True):
            molecule.SetProp("_Name", name)
            molecule.SetDoubleProp("logS", value)
            writer.write(Chem.AddHs(molecule))
    text = (tmp_path / "set.sdf").read_text()
    (tmp_path / "set.sdf.gz").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode()))
    (tmp_path / "set.smi").write_text("".join(f"{s} my name\n" for s in smiles))
    expected = load_graphs(smiles)
    for source in [*tmp_path.iterdir(), objects]:
        assert load_graphs(source).digests.tolist() == expected.digests.tolist()

    (tmp_path / "set.sdf").write_text(f"{text}broken\n\n\nnonsense\n$$$$\n{text}")
    graphs = load_graphs(tmp_path / "set.sdf")
    assert (graphs.ids, graphs.targets.ravel().tolist()) == (tuple("abcabc"), values * 2)
    assert [row[:3] for row in graphs.skipped] == [(3, "broken", f"line {text.count(chr(10)) + 1}")]


def test_a_named_column_reaches_every_atom():
    frame = pd.DataFrame({"smiles": ["CC", "O"], "mass": [300, 310], "solvent": ["a", "b"]})
    graphs = load_graphs(frame.assign(logS=[0.5, 1]), features="mass,solvent")
    names = ["molecule:mass", "molecule:solvent=b"]
    columns = [graphs.feature_names.index(name) for name in names]
    assert graphs.features[:, columns].tolist() == [[300, 0], [300, 0], [310, 1]]
    assert (graphs.target_names, graphs.unused) == (("logS",), ())
    assert (load_graphs(frame, encoding=graphs.encoding).features == graphs.features).all()
    with pytest.raises(InputError, match="no column 'mass'"):
        load_graphs(["CC"], encoding=graphs.encoding)
    with pytest.raises(InputError, match="is a target"):
        load_graphs(frame, features="mass", target="mass")
    assays = pd.DataFrame({"smiles": "C", "activity": ["CI", "CM", "CA"] * 20, "y": [0, 1, 1] * 20})
    with pytest.raises(InputError, match=r"'activity' .* repeats the target"):
        load_graphs(assays, features="activity")


def test_labels_beside_a_list_count_the_rows_that_do_not_parse():
    graphs = load_graphs(["C", "C(", "O"], labels=[0.5, 1.5, 2.5])
    assert graphs.targets.ravel().tolist() == [0.5, 2.5]
    assert load_graphs(graphs.subset([1]), labels=[0.1]).targets.tolist() == [[0.1]]
    assert load_graphs(graphs, labels=[0.1, 0.2]).targets.tolist() == [[0.1], [0.2]]


def test_labels_from_the_same_frame_follow_its_index():
    frame = pd.DataFrame({"smiles": ["C", "O", "N"], "y": [0.5, 1.5, 2.5]}, index=[2, 0, 7])
    graphs = load_graphs(frame.smiles, labels=frame.y.sort_index())
    assert graphs.targets.ravel().tolist() == [0.5, 1.5, 2.5]
    assert load_graphs(frame.set_index("smiles")).smiles == graphs.smiles


def test_other_graphs_have_scaffolds_if_they_carry_a_smiles():
    def load(smiles):
        edges = {"graph": [1], "source": [1], "target": [2]}
        return load_graphs({"edges": edges, "graphs": {"graph": [1], "y": 0, "SMILES": smiles}})

    assert scaffolds(load("CC1CC1")) == ["C1CC1"]
    with pytest.raises(InputError, match=r"Graph 1 .* not a valid SMILES"):
        scaffolds(load("C1"))


def test_scaffolds_and_fingerprints():
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    graphs = load_graphs(["CCO", "Cc1ccccc1", "c1ccccc1CCN", "C" * 300]).subset([3, 2, 1])
    assert scaffolds(graphs) == ["", "c1ccccc1", "c1ccccc1"]
    bits = [
        GetMorganGenerator(2).GetFingerprintAsNumPy(Chem.MolFromSmiles(s)) for s in graphs.smiles
    ]
    np.testing.assert_array_equal(fingerprints(graphs) > 0, bits)
    assert fingerprints(graphs).max() == 255


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TABLE, {}, "Any of 'other model', 'logS' .* --target"),
        (TABLE, {"target": "logP"}, "no column 'logP'.*'mol_id', 'other model', 'logS'"),
        (TABLE.replace(",0.8", ",>10"), {"target": "logS"}, "line 6: '>10' in column 'logS'"),
        (TABLE.replace(",0.8", ",low"), {"target": "logS"}, "line 6: 'low' in column 'logS'"),
        ("compound,y\nCCO,1\n", {}, "no column 'smiles'; its columns are 'compound', 'y'"),
        ("a_smiles,b_smiles\nC,O\n", {}, "Any of 'a_smiles', 'b_smiles'"),
        ("smiles\nwater\n", {}, "no molecule .* line 2, 'water'"),
        ("smiles\n", {}, "no molecule"),
        ("smiles\nC\n", {"neighbours": 3}, "neighbours applies"),
    ],
)
def test_faulty_tables(folder, text, options, message):
    with pytest.raises(InputError, match=message):
        load_graphs(folder({"set.csv": text}) / "set.csv", **options)


def test_without_rdkit_the_extra_is_named(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit", None)
    with pytest.raises(InputError, match=r"\[molecules\]"):
        load_graphs(table, target="logS")


def test_bbbp_as_published(real_data):
    frame = pd.read_csv(path := real_data("molecules/BBBP.csv"))
    parsed = frame.smiles.map(Chem.MolFromSmiles).dropna()
    graphs = load_graphs(path)
    assert graphs.rows.tolist() == parsed.index.tolist()
    assert graphs.labels.tolist() == frame.p_np[parsed.index].tolist()
    assert np.diff(graphs.edge_offsets).tolist() == [2 * each.GetNumBonds() for each in parsed]
