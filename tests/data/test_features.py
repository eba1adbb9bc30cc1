import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from qgcore.data import load_features
from qgcore.errors import InputError


def test_iris_is_scikit_learns():
    ours, theirs = load_features("iris"), load_iris()
    np.testing.assert_array_equal(ours.values, theirs.data)
    np.testing.assert_array_equal(ours.labels, theirs.target)


def test_mnist_is_the_sample(real_data):
    theirs = np.loadtxt(real_data("mnist-5k.csv.gz"), delimiter=",", skiprows=1)
    ours = load_features("mnist")
    np.testing.assert_array_equal(np.column_stack([ours.values, ours.labels]), theirs)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("a,b,Label\n1.5,7,y\n-2,7,x\n", None),
        ("My flowers\n\nKind;a;b\ny;1,5;7\nx;-2;7\n", "kind"),
        ("1.5,7,y\n-2,7,x\n", "3"),
        ("400,410,kind\n1.5,7,y\n-2,7,x\n", "kind"),
        (",0,1,label\n0,1.5,7,y\n1,-2,7,x\n", None),
    ],
)
def test_a_csv_with_labels_and_a_constant_column(folder, text, label):
    samples = load_features(folder({"data.csv": text}) / "data.csv", label)
    assert samples.values.tolist() == [[1.5, 7], [-2, 7]]
    assert (samples.labels.tolist(), samples.class_names) == ([1, 0], ("x", "y"))


@pytest.mark.parametrize("shape", [(1, 1), (5, 1), (1, 5), (70, 30)])
def test_what_numpy_and_pandas_write_comes_back_exactly(tmp_path, shape):
    values = np.random.default_rng(0).normal(size=shape)
    np.savetxt(tmp_path / "spaces.txt", values)
    np.savetxt(tmp_path / "commas.csv.gz", values, delimiter=",")
    pd.DataFrame(values).add_prefix("x").to_csv(tmp_path / "frame.csv")
    for source in [*tmp_path.iterdir(), values]:
        samples = load_features(source)
        np.testing.assert_array_equal(samples.values, values)
        assert samples.labels is None


@pytest.mark.parametrize(
    ("text", "label", "message"),
    [
        ("a,kind\n1,rose\n", None, "line 2: 'rose' in column 'kind' is text.*--label"),
        ("a,b\n1,2\n3,x\n", None, "line 3: 'x' in column 'b' is not a number"),
        ("1,x,3\n4,5,6\n", None, "line 1: 'x' in column '2' is not a number"),
        ("a,b\n1,2\n", "kind", "no column 'kind'"),
        ("0,1,2\n0.5,1,2\n", None, "line 1: this could be pandas' header"),
        ("a,b\n", None, "no rows|is text"),
        ("label\n1\n", None, "only labels"),
    ],
)
def test_faulty_feature_tables(folder, text, label, message):
    with pytest.raises(InputError, match=message):
        load_features(folder({"data.csv": text}) / "data.csv", label)
