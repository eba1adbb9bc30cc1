"""GraphML files, each with one graph or many."""

from collections.abc import Iterator, Sequence
from typing import Any

from qgcore.data.files import File, read_bytes
from qgcore.data.raw import RawGraphs, ReadOptions
from qgcore.data.sources.networkx import read_networkx
from qgcore.errors import InputError
from qgcore.storage import reading

MAX_BYTES = 100_000_000


def read_graphml(files: Sequence[tuple[str, File]], name: str, options: ReadOptions) -> RawGraphs:
    """Read ``files``, each with the id that its graph takes if it holds only one."""
    graphs = []
    for stem, file in files:
        with reading(file, "GraphML"):
            found = list(_graphs_in(read_bytes(file, MAX_BYTES)))
        if not found:
            raise InputError(f"{file} holds no GraphML graph. Check its <graph> and its namespace.")
        for number, (own_id, graph) in enumerate(found):
            within = own_id or str(number)
            graph.graph["id"] = (
                stem if len(found) == 1 else within if len(files) == 1 else f"{stem}/{within}"
            )
            graphs.append(graph)
    return read_networkx(graphs, name, options)


def _graphs_in(content: bytes) -> Iterator[tuple[str | None, Any]]:
    """``nx.read_graphml`` gives a file's first graph only, and drops some kinds of default."""
    from networkx.readwrite.graphml import GraphMLReader

    reader: Any = GraphMLReader(force_multigraph=True)
    namespace = f'<graphml xmlns="{reader.NS_GRAPHML}">'.encode()
    graphs = list(reader(string=content.replace(b"<graphml>", namespace)))
    keys, defaults = reader.find_graphml_keys(reader.xml)
    elements = reader.xml.findall(f"{{{reader.NS_GRAPHML}}}graph")
    for element, graph in zip(elements, graphs, strict=True):
        places = {"graph": graph.graph} | {
            of: graph.graph[f"{of}_default"] for of in ("node", "edge")
        }
        for key, value in defaults.items():
            for scope, place in places.items():
                if keys[key]["for"] in (scope, "all", None):
                    place.setdefault(keys[key]["name"], value)
        yield element.get("id"), graph
