"""No SDK loads until a circuit is to run on it."""

import json
import subprocess
import sys

import pytest

import qgcore

SDKS = {"qiskit": {"qiskit", "qiskit_aer"}, "pennylane": {"pennylane"}, "cirq": {"cirq"}}
MODULES = set().union(*SDKS.values())


def test_importing_and_listing_load_no_sdk():
    script = """
import json, sys
import qgcore, qgcore_cirq, qgcore_pennylane, qgcore_qiskit
from qgcore.cli.app import main
try:
    main(["backends"])
finally:
    print(json.dumps(list(sys.modules)))
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert not MODULES & set(json.loads(output.splitlines()[-1]))


def test_with_one_extra_installed_the_others_name_theirs(sdk, monkeypatch, qg):
    for module in MODULES - SDKS[sdk]:
        monkeypatch.setitem(sys.modules, module, None)
    listed = {row["name"]: row["available"] for row in qg("backends", "--json").json["backends"]}
    assert {name for name in SDKS if listed[name]} == {sdk}
    for other in SDKS.keys() - {sdk}:
        with pytest.raises(qgcore.InputError, match=rf'pip install "\.\[{other}\]"'):
            qgcore.get_backend(other)
