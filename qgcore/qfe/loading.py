"""A user's circuit from a file, a module or an object, in whichever toolkit it was written."""

import inspect
import json
import os
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from qgcore import ir, registry
from qgcore.data.files import read_text
from qgcore.errors import InputError, QGError, check_count, unknown_name
from qgcore.ir.importing import is_input_name
from qgcore.qfe.own_circuits import MAX_LAYERS, MAX_QUBITS, with_encoding

USUAL_QUBITS, USUAL_LAYERS = 4, 2
MAX_BYTES = 2**27

QASM_SUFFIXES = (".qasm", ".qasm2", ".qasm3")
FILE_SUFFIXES = (*QASM_SUFFIXES, ".json")
_WIDTH_ARGUMENTS = ("qubits", "n_qubits", "num_qubits", "n_wires")
_DEPTH_ARGUMENTS = ("layers", "n_layers", "num_layers", "reps")
_WEIGHT_NAMES = {"w", "weight", "weights", "p", "param", "params", *"θβγ", "theta", "beta", "gamma"}
_CHOICES = "Give a .qasm or .json file, module:name, file.py:name, or an installed ansatz."


@dataclass(frozen=True)
class CircuitSource:
    """A finished circuit, or the means to build one at any width."""

    name: str
    builder: Callable[[int, int], ir.Circuit]
    """From a number of qubits and one of layers."""
    has_width: bool = True
    has_layers: bool = True
    """Whether the builder heeds each."""
    qubits: int | None = None
    layers: int | None = None
    """A function's own defaults."""

    def build(
        self, qubits: int | None, layers: int | None, usual_qubits: int = USUAL_QUBITS
    ) -> ir.Circuit:
        """The circuit of that size. A size that it cannot take is an error."""
        if layers is not None and not self.has_layers:
            raise InputError(
                f"The depth of {self.name} is fixed. Leave out the number of circuit layers, or "
                "give a function of (n_qubits, layers)."
            )
        width = self.qubits or usual_qubits if qubits is None else qubits
        depth = self.layers or USUAL_LAYERS if layers is None else layers
        check_count("qubits", width, most=MAX_QUBITS)
        check_count("The number of circuit layers", depth, most=MAX_LAYERS)
        circuit = self.builder(width, depth)
        if qubits not in (None, circuit.n_qubits):
            raise InputError(
                f"The width of {self.name} is {circuit.n_qubits} qubits, not {qubits}. "
                "Leave out --qubits (qubits=)."
            )
        return circuit


def load_circuit(source: Any, qubits: int | None = None, layers: int | None = None) -> ir.Circuit:
    """What ``--circuit`` and ``circuit=`` take, as a `Circuit`.

    Args:
        source: A QASM or JSON file, an installed ansatz's name, ``"module:name"``,
            ``"file.py:name"``, or the object itself: a `Circuit`, an SDK's circuit, an `Ansatz`,
            or a function that returns one of these. Naming a module runs its code.
        qubits: For an ansatz, or a function that needs a width as its first argument: 4.
        layers: For an ansatz, or a function with an argument ``layers`` or ``reps``: 2.

    In an SDK's circuit, parameters named like ``x``, ``x0``, ``x[0]`` or ``inputs`` are the inputs.
    If it has none, and its parameters' names leave open which are the data, that is an error.

    >>> len(load_circuit("brickwork", qubits=5, layers=3).weights)
    15
    """
    return open_circuit(source).build(qubits, layers)


def open_circuit(source: Any) -> CircuitSource:
    """The first half of `load_circuit`, for a caller that builds several sizes."""
    if not isinstance(source, str | os.PathLike):
        return _from_object(source, getattr(source, "__name__", "the circuit"))
    name = os.fspath(source)
    path = Path(name).expanduser()
    if name in registry.installed("ansatz"):
        return _from_object(ir.get_ansatz(name), name)
    if path.suffix.lower() in FILE_SUFFIXES and (path.exists() or ".py:" not in name):
        circuit = _read(path)
        if path.suffix.lower() in QASM_SUFFIXES:
            _check_inputs_are_named(circuit, name)
        return _fixed(circuit, name)
    if "OPENQASM" in name or "\n" in name:
        raise InputError("This is a program's text, not a path. Pass qgcore.ir.from_qasm(text).")
    if path.suffix.lower() == ".py" and ".py:" not in name:
        examples = " or ".join(f"{name}:{each}" for each in _circuits_in(path) or ["circuit"])
        raise InputError(f"Say which object in {name} is the circuit, as in {examples}.")
    module, _, attribute = name.rpartition(":")
    if path.exists():
        raise InputError(f"{name} is no kind of circuit file that qgcore reads. {_CHOICES}")
    if not (module and attribute):
        unknown = unknown_name("ansatz", name, registry.installed("ansatz"))
        raise InputError(f"{unknown} Or give a .qasm or .json file, module:name or file.py:name.")
    return _from_object(_look_up(module, attribute, name), name)


def _read(path: Path) -> ir.Circuit:
    text = read_text(path, MAX_BYTES)
    try:
        if path.suffix.lower() in QASM_SUFFIXES:
            return ir.from_qasm(text)
        return ir.from_dict(json.loads(text))
    except (ValueError, RecursionError) as error:
        if path.suffix.lower() in QASM_SUFFIXES:
            raise InputError(f"{path}: {error}") from error
        cause = error.__cause__ or error
        reason = f"the key {cause} is missing" if isinstance(cause, KeyError) else cause
        raise InputError(
            f"{path} does not hold a circuit ({reason}). "
            "Write it as json.dumps(qgcore.ir.to_dict(circuit))."
        ) from error


def _look_up(module: str, attribute: str, name: str) -> Any:
    is_path = module.lower().endswith(".py")
    file = Path(module if is_path else f"{module}.py").expanduser()
    if is_path and not file.is_file():
        raise InputError(f"There is no file {file}. Check the path.")
    with _users_code(name):
        # By its path, a file cannot be mistaken for an imported module of the same name.
        found = _run_file(file) if file.is_file() else import_module(module)
    for part in attribute.split("."):
        if not hasattr(found, part):
            hints = [f" Did you mean {each!r}?" for each in get_close_matches(part, dir(found), 1)]
            raise InputError(f"{module} has no {part!r}.{''.join(hints) or ' Check the name.'}")
        found = getattr(found, part)
    return found


def _circuits_in(file: Path) -> list[str]:
    """The names of the first few finished circuits that the file defines, as a hint."""
    names = []
    with suppress(InputError), _users_code(f"{file}:"):
        for name, found in vars(_run_file(file)).items():
            with suppress(InputError):
                names += [name] if isinstance(_converted(found), ir.Circuit) else []
    return names[:3]


def _run_file(file: Path) -> ModuleType:
    module = ModuleType(f"_qgcore_circuit_{file.stem}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # Dataclasses look their module up.
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


@contextmanager
def _users_code(name: str) -> Iterator[None]:
    """It may import its neighbours, prints nothing into a command's JSON, and fails in one line."""
    module = name.rpartition(":")[0]
    folder = Path(module).expanduser().absolute().parent if module else None
    if folder:
        sys.path.insert(0, str(folder))
    try:
        with redirect_stdout(sys.stderr):
            yield
    except QGError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if Path(f.filename).absolute().parent == folder]
        where = f" at line {own[-1].lineno} of {own[-1].filename}" if own else ""
        raise InputError(
            f"Loading {name} failed{where} ({type(error).__name__}: {error}). "
            "Correct the name or the code."
        ) from error
    finally:
        if folder:
            sys.path.remove(str(folder))


def _from_object(found: Any, name: str) -> CircuitSource:
    if isinstance(found, ir.Ansatz):
        return CircuitSource(name, partial(_build_ansatz, found, name))
    if not (inspect.isroutine(found) or isinstance(found, type | partial)):
        return _fixed(_finished(found, name), name)
    arguments = inspect.signature(found).parameters.values()
    named = [each for each in arguments if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    defaults = {each.name: each.default for each in named if each.default is not each.empty}
    depth = [each.name for each in named if each.name in _DEPTH_ARGUMENTS][:1]
    needed = [each.name for each in named if each.name not in (*defaults, *depth)]
    if len(needed) > 1 or set(needed) & {"inputs", "weights", "params"}:
        raise InputError(
            f"{name} needs the arguments {', '.join(needed)}. Give a function of nothing, of "
            "(n_qubits) or of (n_qubits, layers) that returns a circuit. Make a PennyLane "
            "function a QNode."
        )
    width = needed or [each for each in defaults if each in _WIDTH_ARGUMENTS][:1]

    def call(qubits: int, layers: int) -> Any:
        with _users_code(name):
            return found(**dict.fromkeys(width, qubits), **dict.fromkeys(depth, layers))

    if not (width or depth):
        made = call(0, 0)
        return _from_object(made if isinstance(made, ir.Ansatz) else _finished(made, name), name)
    own_qubits, own_layers = (defaults.get(each[0]) if each else None for each in (width, depth))
    return CircuitSource(
        name,
        lambda qubits, layers: _finished(call(qubits, layers), name),
        has_width=bool(width),
        has_layers=bool(depth),
        qubits=own_qubits,
        layers=own_layers,
    )


def _fixed(circuit: ir.Circuit, name: str) -> CircuitSource:
    return CircuitSource(name, lambda *_: circuit, has_width=False, has_layers=False)


def _build_ansatz(ansatz: ir.Ansatz, name: str, qubits: int, layers: int) -> ir.Circuit:
    """An ansatz's inputs are the node's angles again, so QFE's encoding still comes first."""
    with _users_code(name):
        built = ansatz.build(qubits, layers)
    circuit = _finished(built, name)
    return with_encoding(circuit) if circuit.inputs else circuit


def _finished(found: Any, name: str) -> ir.Circuit:
    if isinstance(found, ir.Circuit):
        return found
    if isinstance(found, Mapping):
        return ir.from_dict(found)
    if not isinstance(circuit := _converted(found), ir.Circuit):
        raise InputError(
            f"What was given as {name} is of type {type(found).__name__}. Give a qgcore.Circuit, "
            f"an Ansatz, a circuit of {' or '.join(registry.installed('converter'))}, or a "
            "function that returns one."
        )
    if circuit.inputs:
        return circuit
    inputs, weights = ir.split_parameters(circuit.weights, filter(is_input_name, circuit.weights))
    circuit = circuit.replace(inputs=inputs, weights=weights)
    _check_inputs_are_named(circuit, name)
    return circuit


def _converted(found: Any) -> Any:
    """An SDK's object in qgcore's terms, and anything else as it is."""
    packages = (kind.__module__.partition(".")[0] for kind in type(found).__mro__)
    sdk = next((each for each in packages if each in registry.installed("converter")), None)
    return registry.load("converter", sdk)(found) if sdk else found


def _check_inputs_are_named(circuit: ir.Circuit, name: str) -> None:
    """An encoding under another name would be trained as weights, behind an encoding of QFE's."""
    families = sorted({re.sub(r"^_|[_\d]*(\[.*\])?$", "", weight) for weight in circuit.weights})
    if circuit.inputs or _WEIGHT_NAMES.issuperset(map(str.lower, families)):
        return
    doubt = f"No parameter of {name} is named as an input"
    cure = "Call the data x, as in x0 or x[0], or call all the weights w."
    if len(families) > 1:
        raise InputError(f"{doubt}, and any of {', '.join(families[:5])} could be the data. {cure}")
    warnings.warn(f"{doubt}, so {families[0]} is taken for weights. {cure}", stacklevel=2)
