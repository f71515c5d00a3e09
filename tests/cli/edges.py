"""Reading plateau's figures for sources that hold calls and no stacks."""

import json

from harness import run


class Calls:
    """What `graph` says of one profile, by function name."""

    def __init__(self, plateau, *arguments, **options):
        done = run(plateau, "graph", "--json", "-n", "0", *arguments, **options)
        graph = json.loads(done.stdout)
        self.warnings = [line for line in done.stderr.splitlines() if "warning" in line]
        self.metric, self.unit, self.total = graph["metric"], graph["unit"], graph["total"]
        self.rows = graph["functions"]
        self.functions = {row["name"]: row for row in self.rows}

    def costs(self):
        return {row["name"]: (row["self"], row["total"]) for row in self.rows}

    def calls(self):
        """The count and the cost of each pair of caller and callee."""
        return {
            (row["name"], callee["name"]): (callee["calls"], callee["total"])
            for row in self.rows
            for callee in row["callees"]
        }


def roots(plateau, *arguments, **options):
    folded = run(plateau, "convert", "--to", "folded", *arguments, **options).stdout
    return {line.rsplit(" ", 1)[0].split(";")[0] for line in folded.splitlines()}
