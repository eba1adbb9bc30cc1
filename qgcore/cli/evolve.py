"""``qg evolve``"""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from qgcore.cli.options import AsJson, Force, Seed, check_file
from qgcore.cli.output import show
from qgcore.cli.running import Running, runs_circuits, usage
from qgcore.errors import InputError

_NEEDS_SHOTS = (
    "Counts need --shots. Exact snapshots run no circuits: for those, drop --steps and the options "
    "of a backend, and write an .npz file."
)


@runs_circuits
def evolve(
    graph: Annotated[
        Path, Argument(help="An edge list: source, target, weight. A self-loop is a node's field.")
    ],
    out: Annotated[Path, Option(help="Where to write snapshots (.npz) or, with shots, counts.")],
    count: Annotated[
        int | None, Option(help="How many snapshots or settings.", show_default="15 or 60")
    ] = None,
    max_time: Annotated[float, Option(help="The longest evolution.")] = 0.5,
    states: Annotated[
        Literal["random", "product", "low-energy"] | None,
        Option(help="Snapshots: the initial states.", show_default="random"),
    ] = None,
    steps: Annotated[
        int | None,
        Option(help="Counts: Trotter steps.", show_default="what the device can bear"),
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

    check_file(out, force=force, inputs=[graph])
    ising = qgrnn.read_ising_graph(graph)
    design: dict[str, Any] = {"max_time": max_time, "seed": seed}
    design |= {} if count is None else {"count": count}

    def measure(backend: Backend) -> "qgrnn.Experiment":
        if not backend.shots:
            raise InputError(_NEEDS_SHOTS)
        if states not in (None, "product") or out.suffix.lower() == ".npz":
            raise InputError(
                "With shots, product states are measured and counts go to a .csv file. "
                "Drop --states, and name one with --out."
            )
        return qgrnn.run_experiment(ising, backend, steps=steps, **design)

    data: qgrnn.Experiment | qgrnn.Snapshots
    if running != Running(seed=seed, as_json=as_json):
        with running.start(measure) as backend:
            data = measure(backend)
            data.save(out, force=force)
        made = {"settings": len(data.settings.times), "steps": data.settings.steps[0]}
        made |= usage(backend)
    elif steps is not None or out.suffix.lower() == ".csv":
        raise InputError(_NEEDS_SHOTS)
    else:
        data = qgrnn.take_snapshots(ising, states=states or "random", **design)
        data.save(out, force=force)
        made = {"snapshots": len(data.times)}
    lines = [str(data)]
    if ising.nodes != tuple(range(ising.n_nodes)):
        lines.append(f"From qubit 0, the nodes are {', '.join(map(str, ising.nodes))}")
    summary = {"nodes": ising.nodes, "edges": ising.edges, **made}
    show("\n".join(lines), summary, out, as_json=as_json)
