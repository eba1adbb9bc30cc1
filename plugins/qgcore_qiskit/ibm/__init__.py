"""IBM's quantum computers, and their noisy twins that run on this machine."""

from qgcore.backends import Provider

_INSTALL = 'pip install ".[qiskit]"'

hardware = Provider(
    "qgcore_qiskit.ibm.remote:Hardware",
    "IBM hardware, within a budget: ibm_DEVICE, or ibm for the least busy one",
    requires=("qiskit", "qiskit_ibm_runtime"),
    install=_INSTALL,
    separator="_",
)

twins = Provider(
    "qgcore_qiskit.ibm.twin:Twin",
    "Noisy twins of IBM's devices, which need no account: fake_brisbane and other fake_DEVICE",
    requires=("qiskit", "qiskit_aer", "qiskit_ibm_runtime"),
    install=_INSTALL,
    separator="_",
)
