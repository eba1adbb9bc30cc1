"""Reads the manual's pages, and judges the output that they show. CONTRIBUTING.md has the rules."""

import re
import shlex
from dataclasses import dataclass
from decimal import Decimal

_BLOCK = re.compile(
    r"^(?:<!-- (?P<remark>[^\n]*) -->\n+)?```(?P<language>\w*)\n(?P<text>.*?)^```\n*",
    re.MULTILINE | re.DOTALL,
)
_NUMBER = re.compile(r"[-−+]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?")
_TOKEN = re.compile(rf"{_NUMBER.pattern}|\w+|\S")
_TABLE_RULE = re.compile(r"[─-╿]")


@dataclass
class Example:
    """Python code or a command line, and the output that the page shows for it, if any."""

    line: int
    source: str
    is_command: bool = False
    shown: str | None = None
    figures_vary: bool = False


def examples(markdown):
    """What a page asks the tests to run, in its order."""
    found, end_of_python = [], None
    for block in _BLOCK.finditer(markdown):
        remarks = (block["remark"] or "").split(", ")
        vary = "figures vary" in remarks
        line = markdown.count("\n", 0, block.start("text")) + 1
        if block["language"] == "python":
            found.append(Example(line, block["text"]))
            end_of_python = block.end()
        elif block["language"] == "text" and block.start() == end_of_python:
            found[-1].shown, found[-1].figures_vary = block["text"], vary
        elif block["language"] == "console" and "run" in remarks:
            for entry in re.split(r"^\$ ", _joined(block["text"]), flags=re.MULTILINE)[1:]:
                command, shown = entry.split("\n", 1)
                found.append(Example(line, command, True, shown.strip() or None, vary))
    return found


def prose(markdown):
    return _BLOCK.sub("", markdown)


def code_spans(markdown):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(markdown))]


def qg_commands(markdown):
    """The arguments of each ``qg`` command that a page mentions, whether it is run or not."""
    lines = code_spans(markdown)
    for block in _BLOCK.finditer(markdown):
        if block["language"] == "sh":
            lines += _joined(block["text"]).splitlines()
        elif block["language"] == "console":
            lines += re.findall(r"^\$ (.*)", _joined(block["text"]), re.MULTILINE)
    calls = re.findall(r"(?:^|[ /])qg ([^|&;\n]*)", "\n".join(lines), re.MULTILINE)
    return [shlex.split(call, comments=True) for call in calls]


def is_shown(printed, shown, figures_vary=False):
    """Whether a page's ``shown`` output is true of what was ``printed``."""
    tokens = _tokens(printed)
    first, *others = [_tokens(part) for part in shown.split("...")]

    def stands_at(start, part):
        found = tokens[start : start + len(part)]
        return len(found) == len(part) and all(
            _agree(*pair, figures_vary) for pair in zip(found, part, strict=True)
        )

    ends = [len(first)] if stands_at(0, first) else []
    for part in others:
        starts = range(ends[0], len(tokens) + 1) if ends else []
        ends = [start + len(part) for start in starts if stands_at(start, part)]
    return len(tokens) in ends


def _joined(commands):
    return commands.replace("\\\n", " ")


def _tokens(text):
    return _TOKEN.findall(_TABLE_RULE.sub(" ", text))


def _agree(printed, shown, figures_vary):
    if not (_NUMBER.fullmatch(printed) and _NUMBER.fullmatch(shown)):
        return printed == shown
    value, claim = (Decimal(text.replace(",", "").replace("−", "-")) for text in (printed, shown))
    last_digit = claim.as_tuple().exponent
    return figures_vary or abs(value - claim) <= (Decimal(10) ** last_digit if last_digit else 0)
