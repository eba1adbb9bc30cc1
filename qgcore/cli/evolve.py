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
        Path,
        Argument(
            help="An edge list (source, target, weight; a self-loop is a node's field), "
            "or a table of terms (pauli, qubits, value)."
        ),
    ],
    out: Annotated[Path, Option(help="Where to write snapshots (.npz) or, with shots, counts.")],
    terms: Annotated[
        Literal["ising", "diagonal", "xy", "xyz", "rydberg"] | None,
        Option(help="The family whose terms an edge list's weights give.", show_default="ising"),
    ] = None,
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
    """Evolve states under a Hamiltonian: exact snapshots or, with shots, a device's counts."""
    from qgcore import qgrnn
    from qgcore.backends import Backend
    from qgcore.qgrnn.hamiltonians.sources import as_hamiltonian, as_vector, in_family

    check_file(out, force=force, inputs=[graph])
    source = as_hamiltonian(graph)
    if isinstance(source, qgrnn.IsingGraph):
        nodes, source = (
            source.nodes,
            source if terms in (None, "ising") else in_family(source, terms),
        )
    elif terms:
        raise InputError(f"{graph} names its own terms. Drop --terms.")
    else:
        nodes = tuple(range(source.n_qubits))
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
        return qgrnn.run_experiment(source, backend, steps=steps, **design)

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
        data = qgrnn.take_snapshots(source, states=states or "random", **design)
        data.save(out, force=force)
        made = {"snapshots": len(data.times)}
    lines = [str(data)]
    if nodes != tuple(range(len(nodes))):
        lines.append(f"From qubit 0, the nodes are {', '.join(map(str, nodes))}")
    summary = {"nodes": nodes, "edges": as_vector(source)[0].edges, **made}
    show("\n".join(lines), summary, out, as_json=as_json)
