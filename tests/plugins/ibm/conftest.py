import os
import socket

import pytest


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No real credentials, journal or host: even looking up a name is a failure."""
    for name in list(os.environ):
        if name.upper().startswith(("QISKIT_IBM", "IBM_", "GLOBAL_", "IAM_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    look_up, strangers = socket.getaddrinfo, []

    def loopback_only(host, *arguments, **options):
        if host != "127.0.0.1":
            strangers.append(host)
            raise OSError(f"The tests may not reach {host}.")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    yield
    assert not strangers


@pytest.fixture
def ibm(isolated, tmp_path, monkeypatch):
    """The stand-in service, with the client's standard credentials pointed at it."""
    pytest.importorskip("qiskit_ibm_runtime")
    from plugins.ibm.stand_in import API_KEY, StandIn

    # The client fixes this path when it is imported, before HOME is set.
    monkeypatch.setattr(
        "qiskit_ibm_runtime.accounts.management._DEFAULT_ACCOUNT_CONFIG_JSON_FILE",
        str(tmp_path / ".qiskit" / "qiskit-ibm.json"),
    )
    with StandIn() as service:
        # Without opting out, the client inspects the whole call stack on every request.
        for name, value in (service.environment | {"USAGE_DATA_OPT_OUT": "True"}).items():
            monkeypatch.setenv(name, value)
        for module in ("account", "lifecycle"):
            monkeypatch.setattr(f"qgcore_qiskit.ibm.{module}.sleep", service.sleep)
        yield service
    for file in tmp_path.rglob("*"):
        if file.is_file() and ".qiskit" not in file.parts:
            for secret in (API_KEY, service.access_token):
                assert secret.encode() not in file.read_bytes(), file
