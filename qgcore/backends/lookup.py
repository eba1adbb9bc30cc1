"""Backends by name."""

import inspect
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.util import find_spec
from numbers import Real
from pkgutil import resolve_name
from typing import Any

from qgcore import registry
from qgcore.backends.base import Backend
from qgcore.errors import InputError, QGError, RunError, unknown_name
from qgcore.spending import Budget


@dataclass(frozen=True)
class Provider:
    """A light stand-in for a backend whose module imports an SDK, so that listing loads none.

    An entry point in ``qgcore.backends`` names either one of these or a `Backend` subclass.
    """

    target: str
    """``"module:callable"``. It is called with ``shots``, ``seed``, ``reuse`` and any options."""
    summary: str
    requires: tuple[str, ...] = ()
    """Top-level modules that must be installed."""
    install: str = ""
    """The command that installs them."""
    separator: str = ":"
    """What stands before a device in the backend's name; the target receives it as ``device``."""

    def problem(self) -> str | None:
        missing = [name for name in self.requires if not find_spec(name.partition(".")[0])]
        if not missing:
            return None
        cure = f"Install it with: {self.install}" if self.install else "Install it."
        return f"Needs {' and '.join(missing)}. {cure}"


@dataclass(frozen=True)
class BackendStatus:
    """A row of `list_backends`. If the backend is not ``available``, ``problem`` says why."""

    name: str
    available: bool
    summary: str
    problem: str | None


def get_backend(
    name: str | Backend = "native",
    *,
    shots: int | None = None,
    seed: int | None = None,
    reuse: bool | None = None,
    budget: float | Budget | None = None,
    min_signal: float | None = None,
    **options: Any,
) -> Backend:
    """The backend called ``name``, or ``name:device``. `Backend` explains the first arguments.

    Args:
        budget: The QPU seconds that it may spend if it costs money, or a `Budget`. Backends on a
            free plan that are given none share 90 seconds, and other paid ones are refused.
        min_signal: Refuse a circuit if the backend's errors would leave less of its signal: 0.1.

    >>> get_backend("native", shots=100, seed=0)
    <backend native, 100 shots>
    """
    if isinstance(name, Backend):
        if options or (shots, seed, reuse, budget, min_signal) != (None,) * 5:
            raise InputError(f"{name!r} is already configured. Pass a name to set options.")
        return name
    if not isinstance(name, str):
        raise InputError(f"A backend is a name or an instance of Backend, not {name!r}.")
    if budget is not None and not isinstance(budget, Budget):
        budget = Budget(budget)
    if min_signal is not None and not (isinstance(min_signal, Real) and 0 <= min_signal <= 1):
        raise InputError(f"min_signal must be a number from 0 to 1, not {min_signal!r}.")
    plugin, device = _split(name)
    provider = _provider(plugin)
    if problem := provider.problem():
        raise InputError(f"Backend {name!r} is not available. {problem}")
    try:
        create = resolve_name(provider.target)
    except (Exception, SystemExit) as error:
        raise RunError(f"Backend {name!r} failed to load: {error!r}. Reinstall it.") from error
    arguments = {"shots": shots, "seed": seed, "reuse": reuse, **options}
    if device:
        arguments["device"] = device
    try:
        inspect.signature(create).bind(**arguments)
    except TypeError as error:
        own = inspect.signature(create).parameters.keys() - {"shots", "seed", "reuse", "device"}
        offered = f"Its options are: {', '.join(sorted(own))}." if own else "It has no options."
        raise InputError(f"Backend {plugin!r} {error}. {offered}") from error
    try:
        backend = create(**arguments)
    except QGError:
        raise
    except Exception as error:
        raise RunError(f"Backend {name!r} failed to start: {error!r}. Tell its author.") from error
    if not isinstance(backend, Backend):
        raise RunError(f"The plugin behind {name!r} made {backend!r}, which is not a Backend.")
    if backend.name == type(backend).__name__:  # One that chose a device has named itself.
        backend.name = name
    if budget is not None:
        backend.budget = budget
    if min_signal is not None:
        backend.min_signal = min_signal
    return backend


def list_backends() -> list[BackendStatus]:
    """Every registered backend, and what is wrong with it if anything. Loads no SDK."""
    statuses = []
    for name, owners in registry.installed("backend").items():
        try:
            provider = _provider(name)
            summary, problem = provider.summary, provider.problem()
        except QGError as error:
            summary, problem = "", str(error)
        statuses.append(BackendStatus(name, problem is None, summary, problem))
        if registry.BUILT_IN in owners:
            clash = (
                f"The name {name!r} is built in, so this plugin is ignored. Rename or uninstall it."
            )
            others = (owner for owner in owners if owner != registry.BUILT_IN)
            statuses += [
                BackendStatus(f"{name} from {other}", False, "", clash) for other in others
            ]
    return statuses


def _split(name: str) -> tuple[str, str]:
    """The plugin and the device in a name such as ``pennylane:default.mixed`` or ``ibm_fez``."""
    known = registry.installed("backend")
    if name in known:
        return name, ""
    # The likeliest first, so that a broken plugin cannot get in the way of another's devices.
    for plugin in sorted(
        known, key=lambda plugin: (not name.startswith(f"{plugin}:"), len(plugin))
    ):
        if name.startswith(plugin) and not name[len(plugin)].isalnum():
            prefix = plugin + _provider(plugin).separator
            if name.startswith(prefix) and name != prefix:
                return plugin, name.removeprefix(prefix)
    if get_close_matches(name.lower(), known):
        raise unknown_name("backend", name, known)
    raise InputError(
        f"{unknown_name('backend', name, known)} A device follows one of these, as in "
        "fake_kingston, ibm_kingston or qiskit:statevector."
    )


def _provider(name: str) -> Provider:
    found = registry.load("backend", name)
    if isinstance(found, Provider):
        return found
    if isinstance(found, type) and issubclass(found, Backend):
        if missing := " and ".join(sorted(found.__abstractmethods__)):
            raise RunError(
                f"Backend {name!r} is unfinished. Give {found.__name__} a {missing} method."
            )
        summary = (found.__doc__ or "").strip().partition("\n")[0]
        return Provider(f"{found.__module__}:{found.__qualname__}", summary)
    raise RunError(
        f"The entry point of backend {name!r} names {found!r}. "
        "Point it at a subclass of Backend, or at a Provider."
    )
