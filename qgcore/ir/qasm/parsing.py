"""From text to a syntax tree, by the reference parser of OpenQASM 3."""

import io
import re
from contextlib import redirect_stderr

import openqasm3
from openqasm3 import ast
from openqasm3.parser import QASM3ParsingError

from qgcore.errors import InputError

MAX_CHARACTERS = 1_000_000

_COMMENT = re.compile(r"//.*|/\*[\s\S]*?(?:\*/|\Z)")
_VERSION = re.compile(r"\s*OPENQASM\s+(\d+)")
_LATER_KEYWORDS = re.compile(
    r"\b(angle|array|bit|bool|box|break|cal|case|complex|const|continue|ctrl|def|default|delay|"
    r"duration|else|end|extern|false|float|for|im|in|input|int|inv|let|mutable|negctrl|nop|output|"
    r"pow|qubit|return|stretch|switch|true|uint|void|while)\b"
)


def parse(text: str) -> tuple[ast.Program, int]:
    """The program and its major version."""
    if not isinstance(text, str):
        raise InputError(
            f"from_qasm takes a program's text, not {type(text).__name__}. Read the file first."
        )
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"The program has {len(text):,} characters, past the limit of {MAX_CHARACTERS:,}. "
            "Use loops and gate definitions, or convert the circuit from its SDK."
        )
    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    text = "\n".join(lines)
    code = _COMMENT.sub(_blank, text)
    if not code.strip():
        raise InputError("The OpenQASM program is empty.")
    declared = _VERSION.match(code)
    version = int(declared[1]) if declared else 2 if '"qelib1.inc"' in code else 3
    if version not in (2, 3):
        raise InputError(f"The program is in OpenQASM {version}. Write it in version 2 or 3.")
    try:
        with redirect_stderr(io.StringIO()):  # The parser prints each error as it raises it.
            source = _as_version_3(code) if version == 2 else text
            return openqasm3.parse(source, ignore_version=True), version
    except QASM3ParsingError as error:
        line, cause = _locate(error)
        raise InputError(
            f"Line {line} of the OpenQASM program, {quote(lines[line - 1])}, is malformed: {cause}."
        ) from error


def quote(line: str) -> str:
    line = line.strip()
    return repr(line if len(line) <= 60 else f"{line[:60]}…")


def _as_version_3(code: str) -> str:
    """Version 2 is a subset of 3, but for opaque gates, powers, and names that 3 reserves."""
    code = re.sub(r"\bopaque\b[^;]*;", _blank, code)
    code = re.sub(r"\bdelay_\d{9,}\b", "delay", code)  # Qiskit names each length of delay apart.
    return _LATER_KEYWORDS.sub(r"\1_", code).replace("^", "**")


def _blank(match: re.Match[str]) -> str:
    return " " + "\n" * match[0].count("\n")


def _locate(error: QASM3ParsingError) -> tuple[int, str]:
    if error.line is not None:
        return error.line, re.sub(r"^L\d+:C\d+: ", "", str(error))
    token = error.__cause__.args[0].offendingToken
    found = "the end" if token.text == "<EOF>" else quote(token.text)
    return token.line, f"{found} comes too early. Look for a missing semicolon, comma or bracket"
