"""Turning a source's columns into features, the same way for training and for new graphs."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qgcore.data.graphs import Encoding, feature_names
from qgcore.data.tables.table import Coded, Table, listing, name_key
from qgcore.errors import InputError
from qgcore.summaries import abridged, counted

MAX_CATEGORIES = 1_000
MAX_FEATURE_VALUES = 250_000_000
_CATEGORY_NAMES = ("label", "labels", "type", "category", "class")
_LARGEST = float(np.finfo(np.float32).max)


class Column(NamedTuple):
    """One column of node or edge data. ``categorical`` is None where only its cells can tell."""

    table: Table
    name: str
    categorical: bool | None = None
    rows: NDArray[np.int64] | None = None  # each node's row of the table, if they are not in step
    is_vouched: bool = False  # computed here or named by the user, so not searched for leaks
    title: str | None = None  # in the encoding, where ``name`` could clash

    def spread(self, values: NDArray) -> NDArray:
        """From a value for each row of the table to one for each node or edge."""
        return values if self.rows is None else values[self.rows]

    def is_text(self) -> bool:
        return self.table.holds_words(self.name)

    def comparable(self) -> NDArray:
        """Numbers that are equal where the cells are. Faulty cells are left for `encode`."""
        cells = self.table.cells[self.name]
        if cells.dtype.kind in "biuf":
            return cells.to_numpy(np.float64, na_value=np.nan)
        if not self.is_text():
            with suppress(InputError):
                return self.table.numbers(self.name)
        codes = self.table.coded(self.name, "").codes
        return codes if self.is_text() else codes + 0.5

    def is_categorical(self) -> bool:
        if self.categorical is not None:
            return self.categorical
        return name_key(self.name).endswith(_CATEGORY_NAMES) or self.is_text()


def titles(columns: list[Column], named: bool) -> list[str]:
    """What the encoding calls each column."""
    if named:
        return [column.title or column.name for column in columns]
    kinds = ["label" if column.is_categorical() else "attribute" for column in columns]
    counts = {kind: count(1) for kind in kinds}
    return [f"{kind}_{next(counts[kind])}" for kind in kinds]


def by_column(features: Iterable[str]) -> str:
    """Features for people to read, with those of one category named once.

    >>> by_column(["mass", "element=C", "element=O"])
    'mass, element (2 kinds)'
    """
    sizes = Counter(name.partition("=")[:2] for name in features)
    return abridged(
        [
            f"{name} ({counted(size, 'kind')})" if is_category else name
            for (name, is_category), size in sizes.items()
        ]
    )


def left_out(columns: list[Column], named: bool, encoding: Encoding) -> list[int]:
    """The positions of the columns that training left out."""
    ignored = set(map(name_key, encoding.get("ignored", ())))
    found = [i for i, title in enumerate(titles(columns, named)) if name_key(title) in ignored]
    rest = [column for i, column in enumerate(columns) if i not in found]
    return found if named or _by_position(rest, encoding) is not None else []


def encode(
    columns: list[Column], named: bool, encoding: Encoding, source: str
) -> NDArray[np.float32] | None:
    """The features that `fit_encoding` would give such columns, or None if there are none."""
    expected = [*encoding["attributes"], *encoding["categories"]]
    if named and encoding["named"]:
        columns = _by_name(columns, expected, source)
    elif (ordered := _by_position(columns, encoding)) is not None:
        columns = ordered
    else:
        return _already_encoded(columns, encoding, source)
    split = len(encoding["attributes"])
    categories = zip(columns[split:], encoding["values"], strict=True)
    one_hot = [(_known_codes(column, values), len(values)) for column, values in categories]
    return _matrix(columns[:split], one_hot)


def degree_features(edges: NDArray[np.int64], n_nodes: int) -> NDArray[np.float32]:
    """log(1 + degree) of each node, and the least, mean and greatest among its neighbours.

    The width is fixed, so it does not depend on which degrees a data set happens to hold.
    """
    degree = np.bincount(edges[0], minlength=n_nodes)
    features = np.zeros((n_nodes, 4), np.float32)
    features[:, 0] = own = np.log1p(degree)
    linked = degree > 0
    starts = (np.cumsum(degree) - degree)[linked]
    neighbours = own[edges[1]]
    features[linked, 1] = np.minimum.reduceat(neighbours, starts)
    features[linked, 2] = np.add.reduceat(neighbours, starts) / degree[linked]
    features[linked, 3] = np.maximum.reduceat(neighbours, starts)
    return features


def fit_encoding(
    columns: list[Column], named: bool, ignored: Collection[int] = ()
) -> tuple[NDArray[np.float32] | None, Encoding]:
    """The features and their encoding, from all but the columns at the ``ignored`` positions."""
    attributes: list[Column] = []
    encoding = Encoding(attributes=[], categories=[], values=[], named=named)
    one_hot = []
    for position, (column, title) in enumerate(zip(columns, titles(columns, named), strict=True)):
        if position in ignored:
            encoding.setdefault("ignored", []).append(title)
        elif column.is_categorical():
            codes, values = _categories(column)
            one_hot.append((column.spread(codes), len(values)))
            encoding["categories"].append(title)
            encoding["values"].append(values)
        else:
            attributes.append(column)
            encoding["attributes"].append(title)
    return _matrix(attributes, one_hot), encoding


def _categories(column: Column) -> Coded:
    coded = column.table.categories(column.name)
    if len(coded.names) > MAX_CATEGORIES:
        raise InputError(
            f"Column {column.name!r} of {column.table.name} has {len(coded.names):,} different "
            f"values, too many for a category (the limit is {MAX_CATEGORIES:,}). Remove it."
        )
    return coded.sorted()


def _matrix(
    attributes: list[Column], one_hot: list[tuple[NDArray, int]]
) -> NDArray[np.float32] | None:
    if not attributes and not one_hot:
        return None
    n_nodes = (
        len(attributes[0].spread(np.arange(len(attributes[0].table))))
        if attributes
        else len(one_hot[0][0])
    )
    width = len(attributes) + sum(size for _, size in one_hot)
    if n_nodes * width > MAX_FEATURE_VALUES:
        raise InputError(
            f"{n_nodes:,} nodes or edges with {width:,} features each are over the limit of "
            f"{MAX_FEATURE_VALUES:,} values. Use fewer graphs, columns or categories."
        )
    features = np.zeros((n_nodes, width), np.float32)
    for index, column in enumerate(attributes):
        table, name = column.table, column.name
        values = table.numbers(name)
        table.check(name, np.abs(values) <= _LARGEST, "is too large for float32. Rescale it.")
        features[:, index] = column.spread(values)
    start = len(attributes)
    for codes, size in one_hot:
        known = np.flatnonzero(codes >= 0)
        features[known, start + codes[known]] = 1
        start += size
    return features


def _by_name(columns: list[Column], expected: list[str], source: str) -> list[Column]:
    given = {name_key(column.title or column.name): column for column in columns}
    keys = dict.fromkeys(map(name_key, expected))
    faults = []
    if missing := [name for name in expected if name_key(name) not in given]:
        faults.append(f"add {listing(missing)}")
    if extra := [column.name for key, column in given.items() if key not in keys]:
        faults.append(f"remove {listing(extra)}")
    if faults:
        raise InputError(
            f"{source} have {len(columns)} feature columns, which differ from the "
            f"{len(expected)} that the model was trained on: {' and '.join(faults)}."
        )
    return [given[key] for key in keys]


def _by_position(columns: list[Column], encoding: Encoding) -> list[Column] | None:
    """Attributes and then categories, each in their given order, if the counts are right."""
    categories = [column for column in columns if column.is_categorical()]
    attributes = [column for column in columns if not column.is_categorical()]
    counts = len(encoding["attributes"]), len(encoding["categories"])
    return attributes + categories if (len(attributes), len(categories)) == counts else None


def _already_encoded(columns: list[Column], encoding: Encoding, source: str) -> NDArray[np.float32]:
    """Accept columns that are the features themselves, as PyG's ``x`` holds them."""
    width = len(feature_names(encoding))
    attributes, categories = len(encoding["attributes"]), len(encoding["categories"])
    labels = sum(column.is_categorical() for column in columns)
    if len(columns) == width and not labels:
        features = _matrix(columns, [])
        assert features is not None
        if not categories or np.isin(features[:, attributes:], (0, 1)).all():
            return features
    trained = f"{attributes} attributes and {categories} label columns"
    raise InputError(
        f"{source} have {len(columns) - labels} attributes and {labels} label "
        f"columns, but the model was trained on {trained}, which make {width} features. Give it "
        "graphs with the same features, or train a model on these."
    )


def _known_codes(column: Column, values: list[str]) -> NDArray[np.int64]:
    """Each node's place among the training ``values``: -1, and so all zeros, for a new one."""
    coded = column.table.categories(column.name)
    unseen = sorted(set(coded.names) - set(values))
    where = f"column {column.name!r} of {column.table.name}"
    if len(unseen) == len(coded.names) and not column.is_vouched:
        raise InputError(
            f"The model knows none of the values in {where} ({listing(unseen)}). "
            f"Use those that it was trained on: {listing(values)}."
        )
    if unseen:
        message = f"Training never saw {listing(unseen)} in {where}; it is encoded as zeros."
        warnings.warn(message, stacklevel=2)
    return column.spread(coded.positions_in(values))
