"""The conformance kit as a pytest class."""

from typing import Any

import pytest

from qgcore.testing.checks import CHECKS, Conformance
from qgcore.testing.conformance import check_backend

_found: dict[object, Conformance] = {}


class BackendContract:
    """One test for each check. Subclass it, and supply the fixture ``backend``::

    class TestMyBackend(BackendContract):
        @pytest.fixture
        def backend(self):
            return "mine"  # or anything else that `check_backend` takes
    """

    @pytest.mark.parametrize("check", CHECKS)
    def test_conforms(self, backend: Any, check: str, request: pytest.FixtureRequest) -> None:
        # The checks share their jobs, so they run once for each value of the fixture.
        variant = {name: repr(value) for name, value in request.node.callspec.params.items()}
        key = (type(self), *(variant | {"check": ""}).items())
        if key not in _found:
            _found[key] = check_backend(backend)
        (result,) = (result for result in _found[key].results if result.name == check)
        if result.status == "skipped":
            pytest.skip(result.detail)
        if result.status == "failed":
            pytest.fail(result.detail, pytrace=False)
