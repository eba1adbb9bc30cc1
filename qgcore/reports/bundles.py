"""A result that is one page and one JSON file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgcore.reports.html import Page
from qgcore.storage import PathLike, staged


def save_bundle(
    result: Any, draw: Callable[[Any], Page], stem: str, path: PathLike, *, force: bool
) -> None:
    """Write the page to a .html path, the JSON to a .json one, or both with plots to a folder."""
    files = {f"{stem}.json": f"{json.dumps(result.summary(), indent=2)}\n".encode()}
    if (suffix := Path(path).suffix.lower()) != ".json":
        page = draw(result)
        files |= {f"{stem}.html": page.render().encode()} | page.files
    with staged(path, force=force) as draft:
        if suffix in (".html", ".json"):
            draft.write_bytes(files[stem + suffix])
        else:
            draft.mkdir()
            for name, content in files.items():
                (draft / name).write_bytes(content)
