"""The tests' stand-in for IBM's service, for benchmarks."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))


@contextmanager
def stand_in() -> Iterator[Any]:
    """Inside the block, the client finds no credentials or addresses but the stand-in's."""
    from plugins.ibm.stand_in import StandIn

    with tempfile.TemporaryDirectory() as home, chdir(home), StandIn() as ibm:
        own = {k: v for k, v in os.environ.items() if not k.startswith(("QISKIT_IBM", "IBM_"))}
        own |= {"HOME": home, "XDG_STATE_HOME": home, "USAGE_DATA_OPT_OUT": "True"}
        # The client fixes this path when it is imported.
        saved = "qiskit_ibm_runtime.accounts.management._DEFAULT_ACCOUNT_CONFIG_JSON_FILE"
        with (
            patch.dict(os.environ, own | ibm.environment, clear=True),
            patch(saved, f"{home}/accounts.json"),
            patch("qgcore_qiskit.ibm.account.sleep", ibm.sleep),
            patch("qgcore_qiskit.ibm.lifecycle.sleep", ibm.sleep),
        ):
            yield ibm
