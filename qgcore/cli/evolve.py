"""``qg evolve``"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from qgcore.cli.options import AsJson, Force, Seed
from qgcore.cli.output import print_json, say
from qgcore.cli.running import Running, runs_circuits
from qgcore.errors import InputError
from qgcore.storage import check_writable


@runs_circuits
def evolve(
    graph: Annotated[
        Path, Argument(help="An edge list: source, target, weight. A self-loop is a node's field.")
    ],
    out: Annotated[Path, Option(help="Where to write snapshots (.npz) or, with shots, counts.")],
    count: Annotated[
        int | None,
        Option(
            "--count",
            "--snapshots",
            "--settings",
            min=1,
            help="How many snapshots or settings.",
            show_default="15 or 60",
        ),
    ] = None,
    max_time: Annotated[float, Option(help="The longest evolution.")] = 0.5,
    states: Annotated[
        Literal["random", "product", "low-energy"] | None,
        Option(help="Snapshots: the initial states.", show_default="random"),
    ] = None,
    steps: Annotated[
        int | None,
        Option(min=1, help="Counts: Trotter steps.", show_default="what the device can bear"),
    ] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: AsJson = False,
    *,
    running: Running,
) -> None:
    """Evolve states under an Ising graph: exact snapshots or, with shots, a device's counts."""
    from qgcore import qgrnn
    from qgcore.backends import Backend

    check_writable(out, force=force)
    ising = qgrnn.read_ising_graph(graph)
    design: dict[str, Any] = {"max_time": max_time, "seed": seed} | (
        {"count": count} if count else {}
    )

    def measure(backend: Backend) -> qgrnn.Experiment:
        if states not in (None, "product") or out.suffix.lower() == ".npz":
            raise InputError(
                "With shots, product states are measured and counts go to a .csv file. "
                "Drop --states, and name one with --out."
            )
        return qgrnn.run_experiment(ising, backend, steps=steps, **design)

    with running.start(lambda backend: backend.shots and measure(backend)) as backend:
        if backend.shots:
            experiment = measure(backend)
            experiment.save(out, force=force)
            made = {
                "settings": len(experiment.settings.times),
                "steps": int(experiment.settings.steps[0]),
            }
            made |= asdict(backend.usage)
            text = (
                f"{made['settings']:,} settings of {backend.shots:,} shots, {made['steps']} steps"
            )
        else:
            if running.backend != Running.backend or steps or out.suffix.lower() == ".csv":
                raise InputError(
                    "Counts need --shots. For exact snapshots, drop --backend and --steps, and "
                    "write an .npz file."
                )
            snapshots = qgrnn.take_snapshots(ising, states=states or "random", **design)
            snapshots.save(out, force=force)
            made, text = {"snapshots": len(snapshots.times)}, f"{len(snapshots.times):,} snapshots"
    if as_json:
        print_json({"out": out, "nodes": ising.nodes, "edges": ising.edges, **made})
        return
    say(f"Wrote {out}: {ising.n_nodes} nodes, {len(ising.edges)} edges, {text}")
    if ising.nodes != tuple(range(ising.n_nodes)):
        say(f"From qubit 0, the nodes are {', '.join(map(str, ising.nodes))}")
