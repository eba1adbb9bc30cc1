"""``qg hide`` and ``qg reveal``"""

import base64
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qgcore.cli.options import AsJson, Force, check_file
from qgcore.cli.output import progress_bars, show
from qgcore.cli.running import Running, refuse_fit, runs_circuits, usage
from qgcore.errors import InputError
from qgcore.storage import staged_stream
from qgcore.summaries import counted

Words = Annotated[
    Path | None, Option(help="A file of words: the paper's scheme, with one word on each node.")
]


def hide(
    out: Annotated[Path, Option(help="The carrier to write: evolved states.")],
    key: Annotated[Path, Option(help="The key to write: initial states. Keep it secret.")],
    text: Annotated[str | None, Argument(help="The message, in quotes.")] = None,
    file: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="Hide this file instead.")
    ] = None,
    dictionary: Words = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Hide a text or a file in the evolution of small Ising graphs."""
    from qgcore.data import read_text
    from qgcore.qgrnn.hiding import carriers, payload

    if (text is None) == (file is None):
        raise InputError("Give either a text or --file, and not both.")
    for path in out, key:
        check_file(path, force=force, inputs=[file, dictionary])
    message: str | bytes = text or ""
    if file and dictionary:
        message = read_text(file, payload.MAX_BYTES)
    elif file:
        with file.open("rb") as stream:
            message = stream.read(payload.MAX_BYTES + 1)
    with progress_bars():
        hidden = carriers.hide(message, dictionary)
    hidden.save(out, key, force=force)
    summary = {"carrier": out, "key": key, "graphs": len(hidden.key)}
    show(f"{hidden}\nWrote {key}, which must stay secret", summary, out, as_json=as_json)


@runs_circuits
def reveal(
    carrier: Annotated[Path, Argument(help="The carrier that `qg hide` wrote.")],
    key: Annotated[Path, Option(help="Its key.")],
    out: Annotated[
        Path | None, Option(help="A file for the message.", show_default="standard output")
    ] = None,
    dictionary: Words = None,
    force: Force = False,
    as_json: AsJson = False,
    *,
    running: Running,
) -> None:
    """Learn the graphs behind a carrier, and read the message off them."""
    from qgcore import qgrnn

    check_file(out, force=force, inputs=[carrier, key, dictionary])
    with running.start(refuse_fit) as backend:
        message = qgrnn.reveal(carrier, key, dictionary, backend=backend)
    data = message if isinstance(message, bytes) else _as_typed(message)
    if out:
        with staged_stream(out, force=force, mode=0o600) as stream:
            stream.write(data)

    try:
        text = message if isinstance(message, str) else message.decode()
    except UnicodeDecodeError:
        text = None
    if as_json or out:
        summary = {"message": text, "bytes": len(data), "file": out} | usage(backend)
        if text is None and not out:
            summary["base64"] = base64.b64encode(data).decode()
        show(f"A message of {counted(len(data), 'byte')}", summary, out, as_json=as_json)
    elif text is None and sys.stdout.isatty():
        raise InputError("The message is a binary file. Write it somewhere with --out.")
    else:
        sys.stdout.buffer.write(data + b"\n" * isinstance(message, str))
        sys.stdout.buffer.flush()


def _as_typed(text: str) -> bytes:
    """UTF-8, and the very bytes of a command line that was not."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")
