"""``qg predict``"""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qgcore.cli.options import AsJson, Force, Seed
from qgcore.cli.output import print_json, print_table, progress_bars, say
from qgcore.cli.running import Running, runs_circuits
from qgcore.cli.train import Graphs
from qgcore.storage import check_writable

MOST_ROWS_SHOWN = 20


@runs_circuits
def predict(
    model: Annotated[Path, Argument(help="The model file or folder that `qg train` wrote.")],
    data: Graphs,
    seed: Seed = 0,
    out: Annotated[Path | None, Option(help="A CSV file for every graph's prediction.")] = None,
    force: Force = False,
    as_json: AsJson = False,
    *,
    running: Running,
) -> None:
    """Classify graphs with a saved model, on any backend. Labels are optional."""
    if out:
        check_writable(out, force=force)
    from qgcore.qfe.saving import load_model

    classifier = load_model(model)
    with progress_bars():
        graphs = classifier.read(data)
    with running.start(lambda backend: classifier.embed(graphs, backend=backend)) as backend:
        prediction = classifier.predict(graphs, backend=backend)
        if out:
            prediction.save(out, force=force)
    classes, usage = prediction.classes, backend.usage
    if as_json:
        print_json(
            {
                "predictions": classes,
                "ids": prediction.ids,
                "classes": prediction.class_names,
                "probabilities": prediction.probabilities,
                "accuracy": prediction.accuracy,
                "backend": backend.name,
                **asdict(usage),
            }
        )
        return

    if len(classes) <= MOST_ROWS_SHOWN:
        confidences = (f"{best:.3f}" for best in prediction.probabilities.max(axis=1))
        rows = zip(prediction.ids, classes, confidences, strict=True)
        print_table(["Graph", "Prediction", "Probability"], rows)
    else:
        counts = Counter(classes)
        print_table(["Prediction", "Graphs"], [(c, counts[c]) for c in prediction.class_names])
    if prediction.accuracy is not None:
        is_seen = graphs.name == classifier.origin.get("data")
        caveat = f" (the model was trained on {graphs.name})" if is_seen else ""
        say(f"Accuracy  {prediction.accuracy:.3f} on these {len(classes):,} graphs{caveat}")
    if usage.circuits:
        sampling = f"{backend.shots:,} shots each" if backend.shots else "exact"
        sharing = f", shared between nodes ({usage.reuse})" if usage.reuse else ""
        say(f"Circuits  {usage.circuits:,} on {backend.name}, {sampling}{sharing}")
    if out:
        say(f"Wrote     {out}")
    elif len(classes) > MOST_ROWS_SHOWN:
        say("For each graph's prediction, add --out FILE.csv or --json.")
