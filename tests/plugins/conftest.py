from dataclasses import replace

import pytest

from qgcore import get_backend
from qgcore.testing import check_backend

SDK_MODULES = {"qiskit": "qiskit_aer", "pennylane": "pennylane", "cirq": "cirq"}


@pytest.fixture
def name(request):
    """A backend's name, by indirect parametrisation. The test is skipped without its SDK."""
    pytest.importorskip(SDK_MODULES.get(request.param.partition(":")[0], "qgcore"))
    return request.param


@pytest.fixture(params=SDK_MODULES)
def sdk(request):
    pytest.importorskip(SDK_MODULES[request.param])
    return request.param


@pytest.fixture
def assert_conforms():
    """Runs the conformance kit. ``width`` spares a density matrix the kit's widest circuit."""

    def check(name, width=None, **options):
        def make(**settings):
            backend = get_backend(name, **settings)
            if width:
                backend.capabilities = replace(backend.capabilities, max_qubits=width)
            return backend

        report = check_backend(make, **options)
        assert report.passed, str(report)

    return check
