"""The one look of every figure. It touches neither pyplot nor the caller's own settings."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# After Okabe and Ito, whose colours stay distinct to colour-blind readers.
COLORS = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b5b95", "#555555",
    "#8c510a",
)  # fmt: skip
INK, MUTED, RULE = "#1c2430", "#5b6675", "#dfe3e8"

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "grid.color": RULE,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "savefig.dpi": 150,
    "svg.fonttype": "none",
    "svg.hashsalt": "qgcore",
    "text.color": INK,
    "text.usetex": False,
    "xtick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.color": MUTED,
    "ytick.labelcolor": INK,
}


class StyledFigure(Figure):
    """A figure that keeps its look wherever it is saved, and shows in a notebook without pyplot."""

    def savefig(self, *args: Any, **options: Any) -> None:
        with matplotlib.rc_context(_STYLE):
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(png := io.BytesIO(), format="png", dpi="figure")
        return png.getvalue()


@contextmanager
def styled_figure(width: float = 9, height: float = 3.4) -> Iterator[Figure]:
    """A figure of this size in inches. Draw on it inside the block."""
    with matplotlib.rc_context(_STYLE):
        yield StyledFigure(figsize=(width, height), layout="constrained")


def literal(text: object) -> str:
    """A user's text as a label, in which dollar signs do not start a formula."""
    return str(text).replace("$", r"\$")
