"""Every size limit, tried at its real value and just past it: ``python benchmarks/limits.py``.

Words as arguments choose the trials whose names hold one. Each try is a process of its own, under
a cap on memory and processor time, and it needs Linux and 2 GB of temporary files. It exits 1 if
a try at a limit fails, or if one past a limit is not refused.
"""

import gzip
import os
import re
import resource
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

import qgcore
from qgcore import InputError, IsingGraph, get_backend, load_features, load_graphs
from qgcore.data import fetch, scaffolds
from qgcore.ir import Circuit, Expectation, Gate, Parameter, Repeat
from timing import duration, print_table

MOST_BYTES, MOST_SECONDS = 12 * 2**30, 300
GRAPH_SIZE = 40
ROWS_AT_ONCE = 1_000_000

Work = Callable[[], object]
rng = np.random.default_rng(0)


class Trial(NamedTuple):
    """``prepare(size)`` writes the input into the current folder, and returns the work to time."""

    what: str
    limit: int
    tried: str | None
    """The work at the limit, or None where only the refusal is tried."""
    prepare: Callable[[int], Work]


TRIALS: list[Trial] = []


def trial(what: str, limit: int, tried: str | None) -> Callable[[Callable[[int], Work]], None]:
    return lambda prepare: TRIALS.append(Trial(what, limit, tried, prepare))


def write_numbers(path: str, *columns: np.ndarray, header: str = "") -> None:
    """Columns of whole numbers, right-aligned. pandas would take minutes over these sizes."""
    spellings = []
    for column in columns:
        digits = len(str(column.max()))
        numbers = np.strings.rjust(np.arange(column.max() + 1).astype(f"S{digits}"), digits)
        spellings.append(np.strings.add(numbers, b",").view(np.uint8).reshape(-1, digits + 1))
    with Path(path).open("wb") as file:
        file.write(f"{header}\n".lstrip().encode())
        for start in range(0, len(columns[0]), ROWS_AT_ONCE):
            parts = (column[start : start + ROWS_AT_ONCE] for column in columns)
            rows = np.hstack(list(map(partial(np.take, axis=0), spellings, parts)))
            rows[:, -1] = ord("\n")
            file.write(rows.data)


def write_repeated(path: str, block: str, size: int, opener: Callable = open) -> None:
    """As many whole blocks as fit, and empty lines up to ``size`` bytes."""
    with opener(path, "wb") as file:
        for _ in range(size // len(block)):
            file.write(block.encode())
        file.write(b"\n" * (size % len(block)))


def random_edges(n_nodes: int, n_edges: int) -> tuple[np.ndarray, np.ndarray]:
    source = np.arange(n_edges) * n_nodes // n_edges
    target = source - source % GRAPH_SIZE + rng.integers(GRAPH_SIZE, size=n_edges)
    return source, target.clip(max=n_nodes - 1)


def tu_files(n_nodes: int, n_edges: int, node_labels: int = 5) -> Work:
    write_numbers("T_graph_indicator.txt", np.arange(n_nodes) // GRAPH_SIZE + 1)
    write_numbers("T_node_labels.txt", np.arange(n_nodes) % node_labels)
    write_numbers("T_A.txt", *(ends + 1 for ends in random_edges(n_nodes, n_edges)))
    return partial(load_graphs, ".")


def decimals(rows: int, columns: int) -> str:
    return "".join(",".join(map(repr, row)) + "\n" for row in rng.random((rows, columns)).tolist())


@trial("Bytes in a table", 10**9, "`load_features`, 17-digit numbers")
def _(size: int) -> Work:
    write_repeated("table.csv", decimals(1000, 50), size)
    return partial(load_features, "table.csv")


@trial("Bytes in a table, once unpacked", 10**9, None)
def _(size: int) -> Work:
    write_repeated("table.csv.gz", "1,2\n" * 10**6, size, partial(gzip.open, compresslevel=1))
    return partial(load_features, "table.csv.gz")


@trial("Cells in a table", 10**8, "`load_features`, 100 columns")
def _(size: int) -> Work:
    write_numbers("table.csv", *rng.integers(256, size=(100, -(-size // 100)), dtype=np.int16))
    return partial(load_features, "table.csv")


@trial("Columns in a table", 20_000, "`load_features`, 200 rows")
def _(size: int) -> Work:
    Path("table.csv").write_text(decimals(2, size) * 100)
    return partial(load_features, "table.csv")


@trial("Nodes in TU files", 10**7, "`load_graphs`, 2 edges a node")
def _(size: int) -> Work:
    return tu_files(size, 2 * size)


@trial("Nodes in CSV tables", 10**7, "`load_graphs`, 2 edges a node, no id repeated")
def _(size: int) -> Work:
    node = np.arange(size)
    write_numbers("nodes.csv", node // GRAPH_SIZE, node, node % 100, header="graph,node,mass")
    write_numbers("edges.csv", *random_edges(size, 2 * size), header="source,target")
    return partial(load_graphs, ".")


@trial("Listed edges", 5 * 10**7, "`load_graphs`, TU files of 10 million nodes")
def _(size: int) -> Work:
    return tu_files(10**7, size)


@trial("Nodes × features", 25 * 10**7, "`load_graphs`, 100 features")
def _(size: int) -> Work:
    return tu_files(-(-size // 100), 10**6, node_labels=100)


@trial("Values of a category", 1_000, "`load_graphs`, 100,000 nodes")
def _(size: int) -> Work:
    return tu_files(10**5, 10**5, node_labels=size)


@trial("Atoms in a molecule", 1_000, "`load_graphs` and `scaffolds`, one chain of rings")
def _(size: int) -> Work:
    smiles = "C1CCC(CC1)" * (size // 6) + "C" * (size % 6)
    return lambda: scaffolds(load_graphs([smiles]))


@trial("Targets", 1_000, "`load_graphs`, 10,000 molecules")
def _(size: int) -> Work:
    header = ",".join(["smiles", *(f"assay{number}" for number in range(size))])
    rows = (",".join(["CCO", *rng.choice(["0", "1", ""], size)]) for _ in range(10_000))
    Path("assays.csv").write_text("\n".join([header, *rows]))
    return partial(load_graphs, "assays.csv", target="all")


@trial("Neighbours of a point", 100, "`load_graphs`, 100 clouds of 1,000 points")
def _(size: int) -> Work:
    nodes = dict(zip("xyz", rng.random((3, 10**5)), strict=True), graph=np.arange(10**5) // 1000)
    return partial(load_graphs, {"nodes": nodes}, neighbours=size)


@trial("Bytes in a GraphML file", 10**8, "`load_graphs`, paths of 40 nodes")
def _(size: int) -> Work:
    nodes = (f'<node id="n{n}"><data key="m">{n}.5</data></node>' for n in range(GRAPH_SIZE))
    edges = (f'<edge source="n{n - 1}" target="n{n}"/>' for n in range(1, GRAPH_SIZE))
    graph = "\n".join(['<graph edgedefault="undirected">', *nodes, *edges, "</graph>"])
    key = '<key id="m" for="node" attr.name="mass" attr.type="double"/>'
    text = f"<graphml>{key}{graph * (size // len(graph) - 1)}</graphml>"
    Path("set.graphml").write_text(text.ljust(size))
    return partial(load_graphs, "set.graphml")


@trial("Bytes in a download", 2 * 10**9, "From a local server")
def _(size: int) -> Work:
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_: object) -> None: ...

    with Path("big").open("wb") as file:
        file.truncate(size)
    server = HTTPServer(("127.0.0.1", 0), Quiet)
    server.handle_error = lambda *_: None  # A refusal hangs up on it.
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ.pop("QGCORE_MIRROR", None)
    os.environ.update(XDG_CACHE_HOME=str(Path.cwd()), no_proxy="127.0.0.1")
    return partial(fetch, "big", f"http://127.0.0.1:{server.server_port}/big")


@trial("Bytes of splits", 2 * 10**8, "Reading 290 splits of 100,000 graphs")
def _(size: int) -> Work:
    from qgcore.learning.splits import read_splits

    split = f'{{"train": {list(range(80_000))}, "test": {list(range(80_000, 100_000))}}}'
    Path("splits.json").write_text(f"[{', '.join([split] * 290)}]".ljust(size))
    return partial(read_splits, "splits.json", 100_000)


@trial("Bytes in an Ising edge list", 10**6, "`read_ising_graph`")
def _(size: int) -> Work:
    write_repeated("graph.csv", "".join(f"{i},{i + 1},0.5\n" for i in range(19)), size)
    return partial(qgcore.read_ising_graph, "graph.csv")


@trial("Nodes of a Hamiltonian", 20, "`take_snapshots`, one of them")
def _(size: int) -> Work:
    return lambda: qgcore.take_snapshots(IsingGraph.random(size, seed=0), 1)


@trial("Snapshots", 100_000, "Take, save, load and learn, 4 nodes")
def _(size: int) -> Work:
    def work() -> None:
        qgcore.take_snapshots(IsingGraph.random(4, seed=0), size).save("snapshots.npz")
        assert qgcore.learn_hamiltonian(*qgcore.Snapshots.load("snapshots.npz")).converged

    return work


@trial("Time × energy, in radians", 100_000, "Exact evolution, 1 node")
def _(size: int) -> Work:
    from qgcore.qgrnn.hamiltonians.exact import evolve

    terms, coefficients = IsingGraph([0.0]).as_vector()  # Its energies are ±1.
    return partial(evolve, terms, coefficients[None], np.eye(2)[None, :1], np.array([float(size)]))


def counts(n_nodes: int, settings: int, steps: int = 1) -> qgcore.Experiment:
    backend = get_backend(shots=1000, seed=0)
    return qgcore.run_experiment(IsingGraph.random(n_nodes, seed=0), backend, settings, steps=steps)


@trial("Nodes of a full likelihood", 16, "Measure, save and learn, 60 settings")
def _(size: int) -> Work:
    def work() -> None:
        counts(size, 60).save("counts.csv")
        qgcore.learn_from_counts("counts.csv", marginals=False)

    return work


def idle_spins(n_spins: int, settings: int) -> Work:
    """Spins that stay as they were prepared, which is quick to make and as much to fit."""
    rng = np.random.default_rng(0)
    bases, bits, results = [], [], []
    for _ in range(settings):
        bases.append("".join(rng.choice(list("XYZ"), n_spins)))
        bits.append("".join(rng.choice(list("01"), n_spins)))
        results.append({bits[-1]: 100})

    def work() -> None:
        setting = np.linspace(0.01, 0.5, settings), bases, bits, bases
        experiment = qgcore.Experiment.from_results(results, *setting, bit_order="qgcore")
        qgcore.learn_from_counts(experiment, terms="diagonal", edges="line")

    return work


@trial("Qubits of counts", 2_000, "`learn_from_counts`, a line at 60 settings")
def _(size: int) -> Work:
    return idle_spins(size, 60)


@trial("Settings × qubits of counts", 500_000, "`learn_from_counts`, a line of 100")
def _(size: int) -> Work:
    return idle_spins(100, -(-size // 100))


@trial("Trotter steps to run", 1_000, "Measure and learn, 4 nodes")
def _(size: int) -> Work:
    return lambda: qgcore.learn_from_counts(counts(4, 60, steps=size))


@trial("Trotter steps in a counts file", 10_000, "`learn_from_counts`, 2 nodes")
def _(size: int) -> Work:
    frame = counts(2, 60, steps=1000).to_frame().assign(steps=size)
    return partial(qgcore.learn_from_counts, frame)


@trial("Count of an outcome", 10**12, "`learn_from_counts`, 2 nodes")
def _(size: int) -> Work:
    frame = counts(2, 60).to_frame()
    frame["count"] = frame["count"] * size // frame["count"].max()
    return partial(qgcore.learn_from_counts, frame)


@trial("Time in a counts file", 100, "`learn_from_counts`, 2 nodes")
def _(size: int) -> Work:
    frame = counts(2, 60).to_frame()
    frame.loc[frame["time"] == frame["time"].max(), "time"] = size
    return partial(qgcore.learn_from_counts, frame)


@trial("Rows to reconstruct", 200_000, "`reconstruct`, 4 columns")
def _(size: int) -> Work:
    write_numbers("table.csv", *rng.integers(1000, size=(4, size)))
    return partial(qgcore.reconstruct, "table.csv")


@trial("Bytes of a hidden message", 8 * 2**20, "Hide, save and reveal")
def _(size: int) -> Work:
    message = rng.bytes(size)

    def work() -> None:
        qgcore.hide(message).save("carrier.npz", "key.npz")
        assert qgcore.reveal("carrier.npz", "key.npz") == message

    return work


def hide_words(text: str) -> Work:
    Path("words.txt").write_text(text)
    return lambda: qgcore.reveal(*qgcore.hide("w0 w7 w1", "words.txt"), "words.txt")


@trial("Words in a dictionary", 10**6, "Hide and reveal three words")
def _(size: int) -> Work:
    return hide_words("\n".join(f"w{word}" for word in range(size)))


@trial("Bytes in a dictionary", 64 * 2**20, "Hide and reveal three words")
def _(size: int) -> Work:
    words = (f"w{word}".ljust(66 * (word > 9), "x") for word in range(10**6))
    return hide_words("\n".join(words).ljust(size))


ANGLE = Parameter("angle")


def rotations(gates: int) -> Circuit:
    """On two qubits, with no two neighbours that could merge."""
    step = [Gate("rx", 0, ANGLE), Gate("rzz", (0, 1), ANGLE)]
    operations = [Repeat(step, gates // 2), *step[: gates % 2]]
    return Circuit(2, operations, Expectation(["ZI"]), inputs=[ANGLE])


@trial("Gates in a circuit", 2 * 10**6, "`run`, 2 qubits")
def _(size: int) -> Work:
    return lambda: qgcore.run(rotations(size), [[0.1]])


@trial("Gates on an IBM device or twin", 50_000, "`dry_run` on `fake_manila`")
def _(size: int) -> Work:
    twin = get_backend("fake_manila")
    return lambda: qgcore.dry_run(
        lambda backend: qgcore.run(rotations(size), [[0.1]], backend=backend), twin
    )


@trial("Shots", 10**9, "`run`, 2 qubits")
def _(size: int) -> Work:
    return lambda: qgcore.run(rotations(2), [[0.1]], backend=get_backend(shots=size))


@trial("Rows to compare", 10**6, "`compare_backends`, 2 qubits on `native`")
def _(size: int) -> Work:
    from qgcore.compare import make_workload

    return lambda: qgcore.compare_backends(make_workload(rotations(2), rows=size), ["native"])


@trial("Qubits of a QFE layer", 1_000, "Building it, for a device that wide")
def _(size: int) -> Work:
    return partial(qgcore.QFE, size, backend=get_backend("qiskit:matrix_product_state"))


@trial("Layers of a QFE layer", 1_000, "Forward and backward, 4 qubits, 1,000 rows")
def _(size: int) -> Work:
    import torch

    layer = qgcore.QFE
    return lambda: layer(4, size)(torch.rand(1000, 4)).sum().backward()


@trial("Trials of a study", 10_000, None)
def _(size: int) -> Work:
    return partial(qgcore.run_study, "digits", "study", trials=size)


@trial("Local workers of a study", 1_024, None)
def _(size: int) -> Work:
    return partial(qgcore.run_study, "digits", "study", workers=size)


class Outcome(NamedTuple):
    seconds: float
    peak_bytes: int
    is_refused: bool


def _measure(number: int, size: int, folder: str) -> Outcome:
    os.chdir(folder)
    work = TRIALS[number].prepare(size)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the preparation's peak memory.
    start, is_refused = time.process_time(), False
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (int(start) + MOST_SECONDS,) * 2)
    try:
        work()
    except InputError as error:
        is_refused = True
        print(f"  {error}", file=sys.stderr)
    seconds = time.process_time() - start
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return Outcome(seconds, 1024 * int(kibibytes), is_refused)


def measure(trial: Trial, size: int) -> Outcome | None:
    """None if the process fails, or reaches a cap."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("fork")) as process,
    ):
        future = process.submit(_measure, TRIALS.index(trial), size, folder)
        if error := future.exception():
            print(f"  {error!r}", file=sys.stderr)
        return None if error else future.result()


def rows(trials: list[Trial], failed: list[Trial]) -> Iterator[list[str]]:
    for each in trials:
        at_limit, refusal = ["", "", ""], "FAILED"
        if each.tried:
            at_limit = [each.tried, "FAILED", ""]
            if (done := measure(each, each.limit)) and not done.is_refused:
                at_limit[1:] = duration(done.seconds), f"{done.peak_bytes / 1e9:.1f} GB"
        if (past := measure(each, each.limit + 1)) and past.is_refused:
            refusal = f"{past.seconds:.1f} s"
        if "FAILED" in (*at_limit, refusal):
            failed.append(each)
        yield [each.what, f"{each.limit:,}", *at_limit, refusal]


if __name__ == "__main__":
    chosen = [each for each in TRIALS if any(word in each.what for word in sys.argv[1:] or [""])]
    failures: list[Trial] = []
    header = ["What", "At most", "Tried at the limit", "Time", "Peak memory", "Refusal of one more"]
    print_table(header, rows(chosen, failures))
    sys.exit(bool(failures))
