import gzip
import io
import zipfile

import pytest

from qgcore.data import load_features, load_graphs
from qgcore.errors import InputError


@pytest.fixture
def archive(tu_files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as packed:
        for name, text in tu_files.items():
            packed.writestr(f"T/{name}", text)
        packed.writestr("__MACOSX/T/._T_A.txt", b"\0")
    return buffer.getvalue()


def test_a_name_is_downloaded_once(mirror, archive):
    mirror.files["T.zip"] = archive
    assert len(load_graphs("T")) == len(load_graphs("T")) == 3
    assert mirror.requests == ["/T.zip"]


def test_the_data_folder_comes_before_the_network(mirror, folder, tu_files, monkeypatch):
    monkeypatch.setenv("QGCORE_DATA", str(folder(tu_files, "own/T/raw").parent.parent))
    assert len(load_graphs("t")) == 3
    assert not mirror.requests


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda mirror: mirror.files.clear(), "no such data set"),
        (lambda mirror: mirror.files.update({"T.zip": b"<html>Log in"}), "other than the data"),
        (lambda mirror: setattr(mirror, "missing_bytes", 9), "broke off"),
        (lambda mirror: setattr(mirror, "missing_bytes", 10**10), "over the limit"),
        (lambda mirror: mirror.stop(), "refused"),
    ],
)
def test_a_failed_download_keeps_nothing_and_says_where_files_go(mirror, archive, fault, message):
    mirror.files["T.zip"] = archive
    fault(mirror)
    with pytest.raises(InputError, match=f"{message}.* named T.zip, in .*cache.* QGCORE_DATA"):
        load_graphs("T")
    assert not list((mirror.cache / "data").iterdir())


def test_mnist_downloads_without_a_header(mirror):
    mirror.files["mnist-5k.csv.gz"] = gzip.compress(b"0," * 784 + b"7\n" + b"9," * 784 + b"3\n")
    mnist = load_features("mnist")
    assert mnist.values.sum(axis=1).tolist() == [0, 9 * 784]
    assert (mnist.columns[-1], mnist.class_names) == ("pixel783", ("3", "7"))
