"""Export to OpenQASM 3."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from qgcore.errors import InputError, check_choice
from qgcore.ir.angles import Angle, Parameter, apply_function, format_angle
from qgcore.ir.circuit import Circuit, Operation, Prepare, Repeat
from qgcore.ir.decomposition import decompose
from qgcore.ir.gates import DELAY, GATES
from qgcore.ir.measurements import Counts, Probabilities
from qgcore.ir.preparation import preparation_angles, preparation_gates
from qgcore.ir.symbolic import fold_elementary

FUNCTIONS = ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "exp", "log", "sqrt")
"""Those that OpenQASM has."""

_STANDARD_GATES = GATES.keys() - {"sxdg", "rxx", "ryy", "rzz"}


def to_qasm(circuit: Circuit, states: Mapping[str, Iterable[complex]] | None = None) -> str:
    """The circuit as an OpenQASM 3 program in the standard gates, up to a global phase.

    Inputs and weights become ``input float[64]`` variables, in order, named ``in0_x`` and ``w0_x``
    for a parameter ``x``. The numbers are padded with zeros, so sorting by name keeps the order.
    Repeated blocks become loops, and preparations become gates, so a named state needs its
    amplitudes in ``states``. Probabilities and counts are measured into ``c``, last bit first, so
    that its bit strings read as qgcore's do. Other measurements have no OpenQASM form, and the
    program ends at the final state.
    """
    for name in states or ():
        check_choice("state", name, circuit.state_widths)
    variables = {
        name: f"{prefix}{column:0{len(str(len(names) - 1))}}_{re.sub(r'[^A-Za-z0-9]+', '_', name)}"
        for prefix, names in (("in", circuit.inputs), ("w", circuit.weights))
        for column, name in enumerate(names)
    }
    lines = ["OPENQASM 3.0;", 'include "stdgates.inc";']
    lines += [f"input float[64] {variable};" for variable in variables.values()]
    lines.append(f"qubit[{circuit.n_qubits}] q;")
    operations = decompose(circuit, _STANDARD_GATES).operations
    lines += _statements(operations, variables, states or {}, depth=0)
    if isinstance(circuit.measurement, Probabilities | Counts):
        qubits = circuit.measurement.qubits
        lines.append(f"bit[{len(qubits)}] c;")
        lines += [f"c[{bit}] = measure q[{qubit}];" for bit, qubit in enumerate(qubits[::-1])]
    return "\n".join(lines) + "\n"


def _statements(
    operations: Iterable[Operation],
    variables: Mapping[str, str],
    states: Mapping[str, Iterable[complex]],
    depth: int,
) -> Iterator[str]:
    indent = "  " * depth
    for operation in operations:
        if isinstance(operation, Prepare):
            if isinstance(operation.state, str):
                if operation.state not in states:
                    raise InputError(
                        f"OpenQASM has no run-time states. Pass the amplitudes of "
                        f"{operation.state!r} in `states`."
                    )
                operation = Prepare(operation.qubits, states[operation.state])
            angles = preparation_angles(operation.amplitudes()[None])[0]
            yield from _statements(preparation_gates(operation.qubits, angles), {}, {}, depth)
        elif isinstance(operation, Repeat):
            if operation.times:
                yield f"{indent}for int step{depth} in [1:{operation.times}] {{"
                yield from _statements(operation.body, variables, states, depth + 1)
                yield f"{indent}}}"
        else:
            angle = operation.angle
            argument = "" if angle is None else f"({_format(angle, variables)})"
            if operation.name == DELAY:
                argument = f"[{angle!r}s]"
            targets = ", ".join(f"q[{qubit}]" for qubit in operation.qubits)
            yield f"{indent}{operation.name}{argument} {targets};"


def _format(angle: Angle, variables: Mapping[str, str]) -> str:
    functions = {name: partial(apply_function, name) for name in FUNCTIONS}
    return format_angle(fold_elementary(angle, lambda name: Parameter(variables[name]), functions))
