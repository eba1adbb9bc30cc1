"""Tables to put in a paper. They need the package ``booktabs`` and nothing else."""

import re
from collections.abc import Collection, Iterable, Sequence

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # After a line break it would start that command's option.
        "\n": " ",
        "−": "$-$",
        "²": "$^2$",
    }
)


def tabular(header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Collection[int]) -> str:
    r"""A ``tabular`` whose cells stay text, to ``\input`` inside your own ``table``.

    >>> print(tabular(["Arm", "95%"], [["a_b", "−0.1"]], numeric=[1]), end="")
    \begin{tabular}{lr}
    \toprule
    Arm & 95\% \\
    \midrule
    a\_b & $-$0.1 \\
    \bottomrule
    \end{tabular}
    """
    columns = "".join("r" if column in numeric else "l" for column in range(len(header)))
    top, *body = (" & ".join(map(_escaped, row)) + r" \\" for row in (header, *rows))
    lines = [r"\toprule", top, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{columns}}}", *lines, r"\end{tabular}", ""])


def _escaped(cell: str) -> str:
    """A hyphen that starts a number is a minus sign, and an endless interval ends in ∞."""
    text = re.sub(r"(?<![^\s(])-(?=\d|inf\b)", "−", cell).translate(_ESCAPES)
    return re.sub(r"(?<![^\s($+])inf\b", lambda _: r"\(\infty\)", text)
