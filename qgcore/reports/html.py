"""A self-contained page: no scripts, no requests, figures as inline SVG, and all text escaped."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from qgcore.reports.style import styled_figure
from qgcore.storage import PathLike, staged

Tone = Literal["good", "bad", "neutral"]

_TEMPLATES = Environment(
    loader=PackageLoader("qgcore.reports", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


class Badge(NamedTuple):
    """A table cell that stands out."""

    text: str
    tone: Tone = "neutral"


class Page:
    """Collects blocks from top to bottom.

    >>> page = Page("Accuracy")
    >>> page.table(["Embedder", "Score"], [["<none>", "0.76"]], numeric=[1])
    >>> "&lt;none&gt;" in page.render()
    True
    """

    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title, self.subtitle = title, subtitle
        self.files: dict[str, bytes] = {}
        """What to save beside the page, by name: each named figure as SVG and as PDF."""
        self._blocks: list[dict[str, Any]] = []

    def verdict(self, text: str, tone: Tone = "neutral") -> None:
        """The finding that a hurried reader should leave with."""
        self._add("verdict", text=text, tone=tone)

    def heading(self, text: str) -> None:
        self._add("heading", text=text)

    def paragraph(self, text: str) -> None:
        self._add("paragraph", text=text)

    def code(self, text: str) -> None:
        """A command to copy."""
        self._add("code", text=text)

    def drawing(self, text: str, caption: str) -> None:
        """A picture made of characters, whose lines never fold."""
        self._add("drawing", text=text, caption=caption)

    def facts(self, facts: Mapping[str, object]) -> None:
        """Names beside their values: settings, or versions."""
        self._add("facts", facts=facts)

    def table(
        self,
        header: Sequence[str],
        rows: Iterable[Sequence[object]],
        *,
        numeric: Iterable[int] = (),
        caption: str = "",
    ) -> None:
        """``numeric`` columns align right. The last cell of a short row spans the rest."""
        self._add("table", header=header, rows=list(rows), numeric=set(numeric), caption=caption)

    @contextmanager
    def figure(
        self, caption: str, width: float = 9, height: float = 3.4, name: str = ""
    ) -> Iterator[Figure]:
        """A `styled_figure` to draw on, which joins the page when the block ends."""
        with styled_figure(width, height) as figure:
            yield figure
            buffer = io.StringIO()
            no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            figure.savefig(buffer, format="svg", metadata=no_metadata)
            svg = buffer.getvalue()
            if name:
                figure.set_layout_engine("none")  # It is laid out, which takes half of the time.
                figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
                self.files |= {f"{name}.svg": svg.encode(), f"{name}.pdf": pdf.getvalue()}
        # Matplotlib has escaped the text inside.
        self._add("figure", svg=Markup(svg[svg.index("<svg") :]), caption=caption)

    def render(self) -> str:
        template = _TEMPLATES.get_template("page.html")
        return template.render(title=self.title, subtitle=self.subtitle, blocks=self._blocks)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        with staged(path, force=force) as draft:
            draft.write_text(self.render(), encoding="utf-8")

    def _add(self, kind: str, **fields: Any) -> None:
        self._blocks.append({"kind": kind, **fields})
