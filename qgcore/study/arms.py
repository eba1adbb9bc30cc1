"""What a study compares: embedders, each with settings of its own."""

from ast import literal_eval
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from qgcore import registry
from qgcore.errors import InputError, check_choice
from qgcore.qfe.structure.kinds import KINDS, QUANTUM_KINDS, WALK
from qgcore.summaries import plain

FROZEN, FOURIER, NO_EDGES, FINGERPRINT = "qfe-frozen", "fourier", "no-edges", "fingerprint"
CONTROLS = (FROZEN, FOURIER, NO_EDGES, FINGERPRINT)
MAX_ARMS = 100
OPTION = "option."
"""How the name of a backend's own setting starts, as in ``option.depolarizing``."""
CIRCUIT_SETTINGS = ("circuit", "ansatz", "circuit_layers")
_WITHOUT_CIRCUITS = ("mlp-d", "mlp-2d", "none", NO_EDGES)

Sweep = str | Mapping[str, Iterable[Any]]


@dataclass(frozen=True)
class Arm:
    """An embedder with its own settings. A worker finds out the rest by building it.

    >>> Arm("qfe-exp", {"qubits": 4, "share": 0.5}).name
    'qfe-exp:qubits=4,share=0.5'
    """

    embedder: str
    settings: dict[str, Any] = field(default_factory=dict)
    circuit: dict[str, Any] | None = field(default=None, repr=False)
    """The user's own, as JSON data, whether this arm or the whole study was given it."""
    is_quantum: bool = False
    has_layers: bool = False
    """Whether it holds an ansatz, whose depth can be searched."""
    drawing: str = field(default="", repr=False)
    circuit_weights: int = 0
    approximate_nodes: int = 0
    approximate_edges: int = 0

    @property
    def name(self) -> str:
        pairs = ",".join(f"{name}={spelled(value)}" for name, value in self.settings.items())
        return f"{self.embedder}:{pairs}" if pairs else self.embedder

    @property
    def share(self) -> float:
        """Of each training fold, which is all that this arm learns from."""
        return self.settings.get("share", 1.0)

    @property
    def backend_settings(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings.items() if _is_backends(name)}

    @property
    def recipe_settings(self) -> dict[str, Any]:
        return {k: v for k, v in self.settings.items() if k != "share" and not _is_backends(k)}

    def without(self, setting: str) -> "Arm":
        return Arm(self.embedder, {k: v for k, v in self.settings.items() if k != setting})


def spelled(value: Any) -> str:
    """A setting's value as the command takes it."""
    return "exact" if value is None else str(value)


def read_arms(
    embedders: str | Iterable[str],
    arms: Iterable[str | Mapping[str, Any]],
    sweep: Sweep | None,
    structure: str | None = None,
) -> list[Arm]:
    """An arm for each of ``embedders`` at each point of the ``sweep``, and then ``arms``.

    With a ``structure``, the embedders run with it and without. Last come the random walks that
    control for any circuit that is built from the graph.

    >>> [arm.name for arm in read_arms("qfe-exp,none", [], "shots=64,exact")]
    ['qfe-exp:shots=64', 'qfe-exp:shots=exact', 'none']
    """
    names = embedders.replace(",", " ").split() if isinstance(embedders, str) else embedders
    chosen = [_arm(name, {}) for name in names]
    if structure:
        check_choice("structure", structure, KINDS)
        able = [arm.embedder for arm in chosen if heeds(arm.embedder, "structure")]
        chosen = [_arm(name, {"structure": structure}) for name in able or ["none"]] + chosen
    if sweep is not None:
        chosen = _swept(chosen, sweep)
    chosen += map(_read_arm, [arms] if isinstance(arms, str | Mapping) else arms)
    chosen += [_walk_control(arm) for arm in chosen if _runs_graph_circuits(arm)]
    if not 1 <= len(chosen) <= MAX_ARMS:
        raise InputError(
            f"A study takes one or more embedders, in up to {MAX_ARMS} arms, not {len(chosen)}."
        )
    return chosen


def _runs_graph_circuits(arm: Arm) -> bool:
    return arm.embedder == "qfe-graph" or arm.settings.get("structure") in QUANTUM_KINDS


def _walk_control(arm: Arm) -> Arm:
    """The arm with nothing quantum left in it."""
    embedder = arm.embedder if arm.embedder in _WITHOUT_CIRCUITS else "none"
    kept = {name: value for name, value in arm.settings.items() if heeds(embedder, name)}
    return Arm(embedder, kept | {"structure": WALK})


def _swept(arms: list[Arm], sweep: Sweep) -> list[Arm]:
    if isinstance(sweep, str):
        name, _, text = sweep.partition("=")
        sweep = {_name(name): [_value(part) for part in text.split(",") if part.strip()]}
    setting, given = next(iter(sweep.items()), ("", ()))
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
    if len(sweep) != 1 or len(values) < 2:
        raise InputError(
            "A sweep takes one setting and two or more values, as in shots=64,256,1024. "
            "To vary several settings, list the arms."
        )
    if not any(heeds(arm.embedder, setting, arm.settings) for arm in arms):
        raise InputError(
            f"{setting} changes none of the embedders to sweep. Name one that it does."
        )
    swept = []
    for arm in arms:
        if heeds(arm.embedder, setting, arm.settings):
            swept += [_arm(arm.embedder, arm.settings | {setting: value}) for value in values]
        else:
            swept.append(arm)
    return swept


def _read_arm(given: str | Mapping[str, Any]) -> Arm:
    if isinstance(given, Mapping):
        settings = dict(given)
        return _arm(settings.pop("embedder", None), settings)
    if not isinstance(given, str):
        return _arm(given, {})
    embedder, _, text = given.partition(":")
    pairs = [part.partition("=") for part in text.split(",") if part.strip()]
    settings = {_name(name): _value(value) for name, _, value in pairs if value.strip()}
    if len(settings) != len(pairs):
        raise InputError(
            f"Cannot read the arm {given!r}. Give each setting once, with one value, as in "
            "qfe-exp:qubits=4,shots=100."
        )
    return _arm(embedder.strip(), settings)


def _arm(embedder: object, settings: dict[str, Any]) -> Arm:
    if not isinstance(embedder, str):
        raise InputError(
            f"A study takes one or more embedders by name, not {embedder!r}. Register your own "
            "under the entry-point group qgcore.embedders, so that every worker can find it."
        )
    check_choice("embedder", embedder, [*registry.installed("embedder"), NO_EDGES, FINGERPRINT])
    if "embedder" in settings:
        raise InputError("An arm has one embedder. List several embedders, or several arms.")
    for name, value in settings.items():
        if not heeds(embedder, name, settings):
            raise InputError(f"{name} would not change {embedder}. Leave it out of that arm.")
        is_plain = isinstance(value, str | Real) or (name == "shots" and value is None)
        if not is_plain and name != "circuit":
            raise InputError(
                f"An arm stores its {name}, so give a name or a number, not {value!r}."
            )
    arm = Arm(embedder, {k: v if k == "circuit" else plain(v) for k, v in settings.items()})
    if not isinstance(arm.share, Real) or not 0 < float(arm.share) <= 1:
        raise InputError(f"share must be above 0 and at most 1, not {arm.share!r}.")
    return arm


def heeds(embedder: str, setting: str, beside: Mapping[str, Any] | None = None) -> bool:
    """As far as the name tells. A plugin is asked once a worker has built it."""
    if embedder == FINGERPRINT:
        return setting == "share"
    structure = (beside or {}).get("structure")
    if setting == "structure_steps" and beside is not None:
        return structure in KINDS
    if setting == "structure":
        return embedder != NO_EDGES
    if _is_backends(setting):
        return structure in QUANTUM_KINDS or embedder not in (*_WITHOUT_CIRCUITS, FOURIER)
    return setting not in CIRCUIT_SETTINGS or embedder not in _WITHOUT_CIRCUITS


def _is_backends(setting: str) -> bool:
    return setting in ("backend", "shots") or setting.startswith(OPTION)


def _name(text: str) -> str:
    return text.strip().replace("-", "_")


def _value(text: str) -> Any:
    words = {"exact": None, "true": True, "false": False}
    if (text := text.strip()).lower() in words:
        return words[text.lower()]
    try:
        return literal_eval(text)
    except (ValueError, SyntaxError):
        return text
