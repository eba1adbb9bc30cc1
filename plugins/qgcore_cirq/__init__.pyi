from .conversion import from_cirq as from_cirq
from .export import to_cirq as to_cirq
