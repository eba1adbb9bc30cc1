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
        "[": "{[}",  # After a line break, these two would be taken as part of that command.
        "*": "{*}",
        "\n": " ",
        "−": "$-$",
        "²": "$^2$",
    }
)


def tabular(header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Collection[int]) -> str:
    r"""A ``tabular`` whose cells stay text, to ``\input`` inside your own ``table``.

    >>> print(tabular(["Arm", "95%"], [["a_b", "-0.1"]], numeric=[1]), end="")
    \begin{tabular}{lr}
    \toprule
    Arm & 95\% \\
    \midrule
    a\_b & $-$0.1 \\
    \bottomrule
    \end{tabular}
    """
    columns = "".join("r" if column in numeric else "l" for column in range(len(header)))
    top, *body = (
        " & ".join(_escaped(cell, column in numeric) for column, cell in enumerate(row)) + r" \\"
        for row in (header, *rows)
    )
    lines = [r"\toprule", top, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{columns}}}", *lines, r"\end{tabular}", ""])


def _escaped(cell: str, is_numeric: bool) -> str:
    if not is_numeric:
        return cell.translate(_ESCAPES).replace("--", "-{}-")
    signed = re.sub(r"(?<![^\s(])-", "−", cell)
    return signed.translate(_ESCAPES).replace("inf", r"$\infty$")
