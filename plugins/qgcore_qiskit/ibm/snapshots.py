"""The calibration snapshots that ship with IBM's client, by the name of their twin."""

from qiskit_ibm_runtime import fake_provider

SNAPSHOTS: dict[str, type] = {
    kind.backend_name: kind
    for kind in vars(fake_provider).values()
    if isinstance(kind, type) and hasattr(kind, "backend_name")
}
