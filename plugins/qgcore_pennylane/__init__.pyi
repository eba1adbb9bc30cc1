from .conversion import from_pennylane as from_pennylane
from .translation import to_pennylane as to_pennylane
