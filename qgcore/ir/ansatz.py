"""The Ansatz interface: a recipe for a parameterised circuit."""

from abc import ABC, abstractmethod

from qgcore import registry
from qgcore.errors import InputError, RunError
from qgcore.ir.circuit import Circuit


class Ansatz(ABC):
    """Builds a circuit of any width and depth.

    Register a subclass under the entry-point group ``qgcore.ansatze`` to have it found by name.
    """

    @abstractmethod
    def build(self, n_qubits: int, layers: int) -> Circuit:
        """A circuit on ``n_qubits`` with no measurement, its parameters listed layer by layer."""


def get_ansatz(ansatz: str | Ansatz) -> Ansatz:
    """The ansatz registered under a name. An `Ansatz` passes through."""
    if isinstance(ansatz, Ansatz):
        return ansatz
    if not isinstance(ansatz, str):
        raise InputError(f"An ansatz is a name or an instance of Ansatz, not {ansatz!r}.")
    found = registry.load("ansatz", ansatz)()
    if not isinstance(found, Ansatz):
        raise RunError(f"The plugin behind ansatz {ansatz!r} must subclass qgcore.Ansatz.")
    return found
