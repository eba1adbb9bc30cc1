"""One way in for every source of graphs."""

import os
import re
from pathlib import Path
from typing import Any

from qgcore.data.assembly import assemble
from qgcore.data.digits import read_digits
from qgcore.data.downloads import fetch
from qgcore.data.graphs import Encoding, GraphSet
from qgcore.data.tu import INDICATOR_SUFFIX, TU_URL, read_tu


def load_graphs(source: Any, *, encoding: Encoding | None = None) -> GraphSet:
    """Read a set of graphs."""
    if isinstance(source, GraphSet):
        return source
    if source == "digits":
        return assemble(read_digits(), encoding)
    path = Path(os.fspath(source))
    if not path.exists() and re.fullmatch(r"[\w-]+", str(source)):
        path = fetch(f"{source}.zip", f"{TU_URL}/{source}.zip", also=[source])
    name = next(path.glob(f"*{INDICATOR_SUFFIX}")).name.removesuffix(INDICATOR_SUFFIX)
    return assemble(read_tu({file.name.lower(): file for file in path.iterdir()}, name), encoding)
