"""A plan: the requests that a backend must answer, and how to make the caller's answer of them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from qgcore.backends import Gradient, Pullback, Request

Evaluation = tuple[Any, Pullback]


def no_pullback(cotangent: np.ndarray) -> Gradient:
    raise AssertionError("This answer was computed without a gradient.")


class Plan(NamedTuple):
    requests: list[Request]
    finish: Callable[[Iterator[Evaluation]], Evaluation]
    """Consumes one evaluation for each request."""

    def then(
        self,
        forward: Callable[[Any], Any],
        backward: Callable[[Any, np.ndarray], np.ndarray] | None = None,
    ) -> "Plan":
        """The plan for ``forward(answer)``. ``backward(answer, cotangent)`` is its pullback."""

        def finish(evaluations: Iterator[Evaluation]) -> Evaluation:
            answer, pullback = self.finish(evaluations)
            if backward is None:
                return forward(answer), no_pullback
            return forward(answer), lambda cotangent: pullback(backward(answer, cotangent))

        return Plan(self.requests, finish)


def side_by_side(plans: Sequence[Plan], columns: Sequence[list[int]]) -> Plan:
    """The plan whose answer has each of ``plans``' answers in its own ``columns``."""

    def finish(evaluations: Iterator[Evaluation]) -> Evaluation:
        answers, pullbacks = zip(*(plan.finish(evaluations) for plan in plans), strict=True)

        def pullback(cotangent: np.ndarray) -> Gradient:
            parts = [back(cotangent[:, own]) for back, own in zip(pullbacks, columns, strict=True)]
            return Gradient(*(np.sum(field, axis=0) for field in zip(*parts, strict=True)))

        return np.hstack(answers)[:, np.argsort(np.concatenate(columns))], pullback

    return Plan([request for plan in plans for request in plan.requests], finish)
