"""The names of the kinds of structure. They can be checked without importing Numba."""

QUANTUM_KINDS = ("quantum", "quench")
WALK = "walk"
KINDS = (*QUANTUM_KINDS, WALK)
NO_STRUCTURE = "none"
USUAL_STEPS = 2
MAX_STEPS = 32
