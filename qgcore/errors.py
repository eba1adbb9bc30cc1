"""The errors that qgcore raises on purpose. Each gives the fault, the value and the cure."""

from collections.abc import Collection
from difflib import get_close_matches


class QGError(Exception):
    """Base of every deliberate error. The command prints its message with no traceback."""


class InputError(QGError, ValueError):
    """The caller's mistake: a bad value, file or name. The command exits 2."""


class RunError(QGError, RuntimeError):
    """Sound input, but the run failed: a plugin, a service or a fit. The command exits 1."""


def unknown_name(kind: str, name: str, known: Collection[str]) -> InputError:
    """The error for a name outside ``known``, suggesting the nearest one.

    >>> print(unknown_name("backend", "qiskt", ["qiskit", "cirq"]))
    Unknown backend 'qiskt'. Did you mean 'qiskit'? Choose from: cirq, qiskit.
    """
    nearest = get_close_matches(str(name).lower(), known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(sorted(known))}.")


def check_choice(kind: str, name: str, known: Collection[str]) -> None:
    """Raise `unknown_name` unless ``name`` is one of ``known``."""
    if name not in known:
        raise unknown_name(kind, name, known)


def check_count(name: str, value: object, least: int = 1, most: int | None = None) -> None:
    """Raise `InputError` unless ``value`` is a whole number from ``least`` to ``most``."""
    is_whole = hasattr(value, "__index__") and not isinstance(value, bool)
    if not is_whole or value < least or (most is not None and value > most):  # type: ignore[operator]
        allowed = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {allowed}, not {value!r}.")
