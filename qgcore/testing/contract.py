"""The conformance kit as a pytest class."""

from typing import Any

import pytest

from qgcore.testing.checks import CHECKS, Conformance
from qgcore.testing.conformance import check_backend

_found: dict[object, Conformance] = {}


class BackendContract:
    """One test for each check. Subclass it, and supply the fixture ``backend``.

    ```python
    class TestMyBackend(BackendContract):
        @pytest.fixture
        def backend(self):
            return "mine"  # or anything else that `check_backend` takes
    ```
    """

    @pytest.mark.parametrize("check", CHECKS)
    def test_conforms(self, backend: Any, check: str, request: pytest.FixtureRequest) -> None:
        # The checks share their jobs, so they run once for each value of the fixture.
        variant = {name: repr(value) for name, value in request.node.callspec.params.items()}
        key = (type(self), *(variant | {"check": ""}).items())
        if key not in _found:
            _found[key] = check_backend(backend)
        results = {
            r.backend: own for r in _found[key].routes for own in r.results if own.name == check
        }
        if faults := [f"{name}: {r.detail}" for name, r in results.items() if r.status == "failed"]:
            pytest.fail("\n".join(faults), pytrace=False)
        if all(result.status == "skipped" for result in results.values()):
            pytest.skip("Does not apply to this backend.")
