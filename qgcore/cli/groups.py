"""Options that several commands share, each defined once as a field of a dataclass."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any

Command = Callable[..., None]


def with_groups(command: Command, left_out: Collection[str] = ()) -> Command:
    """Turn each parameter that is a dataclass into an option for each of its fields.

    The command receives them together. A field that is also a parameter of the command is given
    that one's value, and a field that is ``left_out`` keeps its default.
    """
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    parameters = []
    for name, parameter in own.items():
        if name not in groups:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
            continue
        parameters += [
            inspect.Parameter(f.name, parameter.KEYWORD_ONLY, default=f.default, annotation=f.type)
            for f in fields(groups[name])
            if f.name not in own and f.name not in left_out
        ]

    @wraps(command)
    def with_options(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{f.name: given[f.name] for f in fields(group) if f.name in given})
        command(**{name: given[name] for name in own})

    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_options
