"""A learned Hamiltonian as a graph, and as a row of intervals."""

from collections import defaultdict
from itertools import combinations

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap

from qgcore.qgrnn import HamiltonianFit
from qgcore.qgrnn.fitting.results import Term
from qgcore.reports.style import COLORS, INK, MUTED

MOST_LABELLED, MOST_RELAXED, MOST_NAMED_TICKS = 200, 300, 60
# Pale enough at both ends for a number to be read on it.
PALETTE = LinearSegmentedColormap.from_list("signed", ["#5b9bd5", "#f4f4f4", "#f0804a"])


def layout(fit: HamiltonianFit) -> np.ndarray:
    """A place for each node, with neighbours about 1 apart and separate parts side by side."""
    n_nodes = fit.model.n_nodes
    graph: nx.Graph = nx.empty_graph(n_nodes)
    graph.add_edges_from(_drawn_edges(fit))
    parts = [_laid_out(graph.subgraph(own)) for own in nx.connected_components(graph)]
    sizes = [np.ptp(list(part.values()), axis=0) + 1 for part in parts]
    width = max(*(size[0] for size in sizes), np.sqrt(2 * sum(size.prod() for size in sizes)))
    places, corner, height = np.zeros((n_nodes, 2)), np.zeros(2), 0.0
    for part, size in zip(parts, sizes, strict=True):
        if corner[0] + size[0] > width + 1:
            corner, height = np.array([0, corner[1] + height]), 0.0
        own = np.array(list(part.values()))
        places[list(part)] = own - own.min(axis=0) + corner
        corner, height = corner + np.array([size[0], 0]), max(height, size[1])
    return places * [1, -1]


def _drawn_edges(fit: HamiltonianFit) -> list[tuple[int, int]]:
    """A lattice that was given is drawn whole, however weak some of its couplings are."""
    return fit.edges if fit.model.is_complete else list(fit.model.edges)


def _laid_out(part: nx.Graph) -> dict[int, np.ndarray]:
    is_line = nx.is_tree(part) and max(degree for _, degree in part.degree) <= 2
    if is_line or len(part) > MOST_RELAXED:
        order = nx.dfs_preorder_nodes(part, min(sorted(part), key=part.degree))
        width = max(8, int(np.sqrt(1.5 * len(part))))
        cells = (divmod(place, width) for place in range(len(part)))
        snake = [np.array([width - 1 - x if y % 2 else x, y], float) for y, x in cells]
        return dict(zip(order, snake, strict=True))
    if nx.density(part) > 0.4:
        return nx.circular_layout(nx.empty_graph(sorted(part)), scale=0.6 + len(part) / 5)
    # Classical scaling starts the springs with no fold in the lattice.
    squares = nx.floyd_warshall_numpy(part) ** 2
    squares -= squares.mean(axis=0) + squares.mean(axis=1)[:, None] - squares.mean()
    values, vectors = np.linalg.eigh(squares)
    start = vectors[:, :2] * np.sqrt(np.abs(values[:2]) / 2)
    start += np.random.default_rng(0).normal(0, 0.05, start.shape)
    found = nx.kamada_kawai_layout(part, pos=dict(zip(part, start, strict=True)))
    unit = np.median([np.linalg.norm(found[i] - found[j]) for i, j in part.edges])
    return {node: place / unit for node, place in found.items()}


def draw_network(axes: Axes, fit: HamiltonianFit, places: np.ndarray, inches: float) -> None:
    """Each node and edge with its strongest term. ``inches`` is the length of an edge on paper."""
    strongest: dict[tuple[int, ...], Term] = {}
    for term in sorted(fit.terms, key=lambda term: abs(term.value)):
        strongest |= dict.fromkeys([*combinations(term.qubits, 2), term.qubits], term)
    edges, nodes = [strongest[edge] for edge in fit.edges], range(len(places))
    values = [strongest[node,].value if (node,) in strongest else 0 for node in nodes]
    lines = LineCollection(
        [places[list(edge)] for edge in fit.edges], cmap=PALETTE, norm=CenteredNorm()
    )
    lines.set(array=[term.value for term in edges], linewidth=min(5, 7 * inches))
    axes.add_collection(
        LineCollection(lines.get_segments(), colors=MUTED, linewidths=min(5, 7 * inches) + 0.6)
    )
    axes.add_collection(lines)
    weak = [places[list(edge)] for edge in sorted(set(_drawn_edges(fit)) - set(fit.edges))]
    axes.add_collection(LineCollection(weak, colors=MUTED, linewidths=0.6, linestyles=":"))
    size = min(24, 28 * inches) ** 2
    style: dict = {"cmap": PALETTE, "norm": CenteredNorm(), "edgecolors": INK, "linewidths": 0.5}
    dots = axes.scatter(places[:, 0], places[:, 1], s=size, c=values, zorder=3, **style)
    for colored, name in [(dots, "Nodes"), *[(lines, "Edges")] * bool(edges)]:
        axes.figure.colorbar(colored, ax=axes, label=name, shrink=0.5, pad=0.01, fraction=0.02)
    axes.set(aspect="equal", anchor="C", xlim=_span(places[:, 0]), ylim=_span(places[:, 1]))
    axes.set_axis_off()
    if len(places) > MOST_LABELLED:
        return
    text: dict = {"ha": "center", "va": "center", "size": np.clip(11 * inches, 5, 9), "zorder": 4}
    box = {"facecolor": "white", "edgecolor": "none", "pad": 0.4, "alpha": 0.95}
    has_letters = len({term.pauli for term in fit.terms}) > 2
    for node, place in enumerate(places):
        axes.annotate(str(node), place, weight="bold", **text)
        if (field := strongest.get((node,))) and inches > 0.55:
            label, drop = _brief(field, has_letters), (0, -(size**0.5) / 2 - 0.7 * text["size"])
            axes.annotate(label, place, drop, textcoords="offset points", bbox=box, **text)
    for (i, j), term in zip(fit.edges, edges, strict=True) if len(edges) <= MOST_LABELLED else ():
        place = (
            (places[i] + places[j]) / 2
            if len(edges) < 2 * len(places)
            else 0.6 * places[i] + 0.4 * places[j]
        )
        across, up = places[j] - places[i]
        angle = (np.degrees(np.arctan2(up, across)) + 90) % 180 - 90
        beside = (3 + text["size"] / 2) * np.array(
            [-np.sin(np.radians(angle)), np.cos(np.radians(angle))]
        )
        label = _brief(term, has_letters)
        axes.annotate(label, place, beside, textcoords="offset points", rotation=angle, **text)


def draw_intervals(axes: Axes, fit: HamiltonianFit) -> None:
    """Every term with its 95% interval, kind by kind."""
    kinds, count = defaultdict(list), 0
    for term in fit.terms:
        kinds[term.pauli].append(term)
    reach = max(abs(term.value) for term in fit.terms) or 1
    for index, (kind, terms) in enumerate(kinds.items()):
        values, errors = np.array([(term.value, term.error) for term in terms]).T
        places, count = count + np.arange(len(terms)), count + len(terms)
        style: dict = {"fmt": "o", "ms": 2.5, "elinewidth": 1, "color": COLORS[index % len(COLORS)]}
        axes.errorbar(places, values, (1.96 * errors).clip(max=reach), label=kind, **style)
    names = [str(term.string) for terms in kinds.values() for term in terms]
    is_named = count <= MOST_NAMED_TICKS
    axes.set_xticks(range(count * is_named), names * is_named, rotation=90, size=8)
    axes.set(ylabel="Value", xlabel="" if is_named else "Terms, in order of their qubits")
    axes.legend(ncols=min(len(kinds), 12), loc="lower left", bbox_to_anchor=(0, 1))


def _span(values: np.ndarray) -> tuple[float, float]:
    return values.min() - 0.55, values.max() + 0.55


def _brief(term: Term, has_letters: bool) -> str:
    """The value, with its error in units of the last digit.

    >>> _brief(Term("ZZ", (0, 1), 0.5312, 0.021), False), _brief(Term("Z", (0,), 2, 1e-9), True)
    ('0.53(2)', 'Z 2')
    """
    if not term.error < np.inf:
        text = "open"
    elif term.error <= 1e-4 * abs(term.value):
        text = f"{term.value:.4g}"
    else:
        decimals = max(0, -int(np.floor(np.log10(term.error))))
        text = f"{term.value:z.{decimals}f}({term.error * 10**decimals:.0f})"
    return f"{term.pauli} {text}" if has_letters else text
