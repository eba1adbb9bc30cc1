"""``qg backends``"""

from dataclasses import asdict

from qgcore.cli.options import AsJson
from qgcore.cli.output import print_json, print_table


def backends(as_json: AsJson = False) -> None:
    """List the backends, and say what is wrong with any that cannot run."""
    from qgcore.backends import list_backends

    statuses = list_backends()
    if as_json:
        print_json({"backends": [asdict(status) for status in statuses]})
    else:
        print_table(
            ["Backend", "Available", ""],
            [(s.name, "yes" if s.available else "no", s.problem or s.summary) for s in statuses],
        )
