"""The names of the kinds of structure. They can be checked without importing Numba."""

from qgcore.summaries import counted

QUANTUM_KINDS = ("quantum", "quench")
WALK = "walk"
KINDS = (*QUANTUM_KINDS, WALK)
NO_STRUCTURE = "none"
USUAL_STEPS = 2
MAX_STEPS = 32


def approximations(nodes: int, edges: int) -> str:
    """So many nodes and edges that were not exact, in words.

    >>> approximations(1, 20)
    '1 node and 20 edges got values from a smaller neighbourhood, for want of qubits'
    """
    counts = [counted(n, noun) for n, noun in ((nodes, "node"), (edges, "edge")) if n]
    return f"{' and '.join(counts)} got values from a smaller neighbourhood, for want of qubits"
