"""A plan: the requests that a step hands on, and how it makes its own answer from theirs."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from qgcore.backends import Backend, Gradient, Pullback, Request

Evaluation = tuple[Any, Pullback]


def no_pullback(cotangent: np.ndarray) -> Gradient:
    raise AssertionError("This answer was computed without a gradient.")


class Plan(NamedTuple):
    """``Plan([request])`` hands the request on, and its answer back, unchanged."""

    requests: list[Request]
    finish: Callable[[Iterator[Evaluation]], Evaluation] = next
    """Consumes one evaluation for each request."""

    def through(self, step: "Planning", backend: Backend) -> "Plan":
        """This plan, with each of its requests planned by a further ``step``."""
        if self.finish is next:
            return step(self.requests[0], backend)
        plans = [step(request, backend) for request in self.requests]
        return Plan(
            requests_of(plans),
            lambda evaluations: self.finish(plan.finish(evaluations) for plan in plans),
        )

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


Planning = Callable[[Request, Backend], Plan]


def derived(request: Request, chain: Callable[[Gradient], Gradient]) -> Plan:
    """The plan that runs ``request`` in another's place. ``chain`` carries its gradient back."""

    def finish(evaluations: Iterator[Evaluation]) -> Evaluation:
        answer, pullback = next(evaluations)
        return answer, lambda cotangent: chain(pullback(cotangent))

    return Plan([request], finish)


def side_by_side(plans: Sequence[Plan], columns: Sequence[list[int]]) -> Plan:
    """The plan whose answer has each of ``plans``' answers in its own ``columns``."""

    def finish(evaluations: Iterator[Evaluation]) -> Evaluation:
        answers, pullbacks = zip(*(plan.finish(evaluations) for plan in plans), strict=True)

        def pullback(cotangent: np.ndarray) -> Gradient:
            parts = [back(cotangent[:, own]) for back, own in zip(pullbacks, columns, strict=True)]
            return Gradient(*(np.sum(field, axis=0) for field in zip(*parts, strict=True)))

        return np.hstack(answers)[:, np.argsort(np.concatenate(columns))], pullback

    return Plan(requests_of(plans), finish)


def requests_of(plans: Sequence[Plan]) -> list[Request]:
    return [request for plan in plans for request in plan.requests]
