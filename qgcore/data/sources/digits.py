"""scikit-learn's 8 × 8 handwritten digits as graphs of their inked pixels."""

import numpy as np
import pandas as pd

from qgcore.data.encoding import Column
from qgcore.data.raw import RawGraphs
from qgcore.data.tables.table import Table


def read_digits() -> RawGraphs:
    """A node for each inked pixel, joined to those beside, above and below it."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    inked = digits.images > 0
    image, row, column = np.nonzero(inked)
    node = np.cumsum(inked).reshape(inked.shape) - 1
    across = inked[:, :, :-1] & inked[:, :, 1:]
    down = inked[:, :-1] & inked[:, 1:]
    edges = np.block(
        [
            [node[:, :, :-1][across], node[:, :-1][down]],
            [node[:, :, 1:][across], node[:, 1:][down]],
        ]
    )
    pixels = pd.DataFrame({"intensity": digits.images[inked], "row": row, "column": column})
    table = Table.from_frame(pixels, "digits")
    return RawGraphs(
        name="digits",
        ids=list(map(str, range(len(inked)))),
        graph_of_node=image,
        edges=edges,
        columns=[Column(table, name) for name in table.columns],
        properties=Table.from_frame(pd.DataFrame({"label": digits.target}), "digits"),
        targets=["label"],
        named=True,
    )
