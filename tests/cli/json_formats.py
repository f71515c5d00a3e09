"""Small profiles in the JSON formats, and what plateau makes of them."""

import json
from collections import Counter

from harness import run


def as_text(document):
    return document if isinstance(document, str) else json.dumps(document)


def stacks_of(plateau, document, *options):
    done = run(plateau, "convert", "--to", "folded", *options, "-", input=as_text(document))
    return {stack: float(value) for stack, value in (line.rsplit(" ", 1) for line in done.stdout.splitlines())}


def report(plateau, command, document, *options):
    return json.loads(run(plateau, command, "--json", *options, "-", input=as_text(document)).stdout)


def rows_of(plateau, document, *options):
    return report(plateau, "top", document, "-n", "0", *options)["rows"]


def refusal(plateau, document):
    return run(plateau, "top", "-", input=as_text(document), status=1).stderr


def backwards(value):
    """The same document with every object's keys in the opposite order."""
    if isinstance(value, dict):
        return {key: backwards(value[key]) for key in reversed(value)}
    return [backwards(item) for item in value] if isinstance(value, list) else value


def v8_frame(name, url="", line=-1, column=-1):
    return {"functionName": name, "scriptId": "1", "url": url, "lineNumber": line, "columnNumber": column}


def cpuprofile(samples, deltas, names=("a", "b", "c", "d"), **more):
    """The functions are called by the root, and have ids from 2."""
    nodes = [{"id": number, "callFrame": v8_frame(name)} for number, name in enumerate(names, 2)]
    root = {"id": 1, "callFrame": v8_frame("(root)"), "children": [node["id"] for node in nodes]}
    times = {"startTime": 0, "endTime": sum(deltas) + 100}
    return {"nodes": [root, *nodes], **times, "samples": samples, "timeDeltas": deltas} | more


def speedscope(names, *profiles):
    return {"shared": {"frames": [{"name": name} for name in names]}, "profiles": list(profiles)}


def sampled(samples, weights, unit="none"):
    return {"type": "sampled", "name": "one", "unit": unit, "startValue": 0, "samples": samples, "weights": weights}


def evented(events, unit="milliseconds"):
    events = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events]
    return {"type": "evented", "name": "one", "unit": unit, "startValue": 0, "events": events}


def gecko(locations, samples, start=1000, **more):
    """Each location is called by the one before it. A sample is a location's index and a time."""
    thread = {
        "name": "GeckoMain",
        "samples": {"schema": {"stack": 0, "time": 1, "eventDelay": 2}, "data": samples},
        "stackTable": {
            "schema": {"prefix": 0, "frame": 1},
            "data": [[at - 1 if at else None, at] for at in range(len(locations))],
        },
        "frameTable": {
            "schema": {"location": 0, "relevantForJS": 1, "line": 2},
            "data": [[at, False] for at in range(len(locations))],
        },
        "stringTable": locations,
    }
    libs = [{"start": 0x5000, "end": 0x6000, "offset": 0x1000, "path": "/lib/libxul.so", "codeId": "AB12"}]
    return {"meta": {"version": 27, "interval": 2, "startTime": start}, "libs": libs, "threads": [thread]} | more


def folded_counts(paths_and_values):
    counts = Counter()
    for path, value in paths_and_values:
        counts[";".join(path) or "[unknown]"] += value
    return {stack: value for stack, value in counts.items() if value}
