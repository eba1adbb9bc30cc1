from .conversion import from_pennylane as from_pennylane
from .export import to_pennylane as to_pennylane
