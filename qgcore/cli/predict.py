"""``qg predict``"""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from qgcore.cli.options import AsJson, Force, Graphs, Seed, check_file, folder_name
from qgcore.cli.output import progress_bars, show
from qgcore.cli.running import Running, runs_circuits, usage
from qgcore.summaries import MOST_ROWS_SHOWN


@runs_circuits
def predict(
    model: Annotated[Path, Argument(help="The model file or folder that `qg train` wrote.")],
    data: Graphs,
    seed: Seed = 0,
    out: Annotated[
        Path | None,
        Option(
            help="A CSV file for every graph's prediction.",
            show_default="none or, on a paid backend, a new one in runs/",
        ),
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
    *,
    running: Running,
) -> None:
    """Predict with a saved model, on any backend. Labels are optional."""
    check_file(out, force=force, inputs=[model, *model.glob("*.safetensors"), Path(data)])
    from qgcore.learning.model import load_model

    classifier = load_model(model)
    with progress_bars():
        graphs = classifier.read(data)

    def measure(backend: Any) -> None:
        classifier.embed(classifier.with_structure(graphs, backend=backend), backend=backend)

    with running.start(measure) as backend:
        if not out and backend.capabilities.costs_money:
            out = Path("runs", f"{folder_name(data)}-{datetime.now():%Y%m%d-%H%M%S-%f}.csv")
            check_file(out, force=False)
        prediction = classifier.predict(graphs, backend=backend)
        if out:
            prediction.save(out, force=force)
    text, used = str(prediction), backend.usage
    if used.circuits:
        sampling = f"{backend.shots:,} shots each" if backend.shots else "with exact results"
        sharing = f", shared between nodes ({used.reuse})" if used.reuse else ""
        text += f"\nCircuits  {used.circuits:,} ran on {backend.name}, {sampling}{sharing}"
    if not out and len(graphs) > MOST_ROWS_SHOWN:
        text += "\nFor each graph's prediction, add --out FILE.csv or --json."
    show(text, prediction.summary() | usage(backend), out, as_json=as_json)
