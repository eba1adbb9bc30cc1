import pytest

import qgcore


@pytest.fixture(scope="session")
def toy_model(toy):
    """Shared between tests: copy it before changing it."""
    return qgcore.fit(toy, qgcore.Recipe(hidden=8, epochs=15, batch_size=10))
