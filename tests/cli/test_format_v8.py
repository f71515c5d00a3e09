"""V8's .cpuprofile and .heapprofile."""

import json
from collections import Counter

from harness import need, run
from json_formats import cpuprofile, folded_counts, refusal, report, rows_of, stacks_of, v8_frame

SCRIPT = """const kept = [];
function spin() {
  let sum = 0;
  for (const end = process.cpuUsage().user + 60000; process.cpuUsage().user < end; )
    for (let i = 0; i < 200000; i++) sum += i % 7;
  return sum;
}
function hoard() { for (let i = 0; i < 2000; i++) kept.push(new Array(100).fill(i)); }
[() => spin() + 1, () => spin() + 2].forEach((work) => work());
hoard();
globalThis.kept = kept;
"""


def produce(folder, kind, *options):
    (folder / "my app.js").write_text(SCRIPT)
    run(need("node"), f"--{kind}-prof", f"--{kind}-prof-name=out", *options, "my app.js")
    return json.loads((folder / "out").read_text())


def name_of(node):
    frame = node["callFrame"]
    place = f"{frame['url'].split('/')[-1].replace('%20', ' ')}:{frame['lineNumber'] + 1}:{frame['columnNumber'] + 1}"
    return frame["functionName"] or (f"(anonymous) {place}" if frame["url"] else "(anonymous)")


def test_nodes_cpu_profile(plateau, folder):
    profile = produce(folder, "cpu")
    nodes, paths = {node["id"]: node for node in profile["nodes"]}, {1: []}
    for node in profile["nodes"]:
        paths |= {child: [*paths[node["id"]], name_of(nodes[child])] for child in node.get("children", [])}
    assert stacks_of(plateau, profile) == folded_counts((paths[node], 1) for node in profile["samples"])

    rows = rows_of(plateau, profile)
    assert [(row["file"], row["line"]) for row in rows if row["name"] == "spin"] == [(str(folder / "my app.js"), 2)]
    assert {"(anonymous) my app.js:9:2", "(anonymous) my app.js:9:20"} <= {row["name"] for row in rows}
    assert 0 < report(plateau, "top", profile)["total"] <= (profile["endTime"] - profile["startTime"]) * 1000


def test_nodes_heap_profile(plateau, folder):
    profile = produce(folder, "heap", "--heap-prof-interval=4096")
    counts = Counter(sample["nodeId"] for sample in profile["samples"])

    def walk(node, path):
        yield path, node
        for child in node["children"]:
            yield from walk(child, [*path, name_of(child)])

    nodes = list(walk(profile["head"], []))
    sizes = stacks_of(plateau, profile, "--metric", "inuse_space")
    assert sizes == folded_counts((path, node["selfSize"]) for path, node in nodes)
    assert sum(size for stack, size in sizes.items() if "hoard" in stack) > 500_000
    assert stacks_of(plateau, profile) == folded_counts((path, counts[node["id"]]) for path, node in nodes)
    assert report(plateau, "top", profile)["metric"] == "inuse_space"


def test_negative_delta(plateau):
    profile = cpuprofile([2, 3, 4, 5], [100, 200, -50, 150])
    assert stacks_of(plateau, profile, "--metric", "cpu") == {"a": 150_000, "c": 50_000, "b": 100_000, "d": 100_000}
    written = json.loads(run(plateau, "convert", "--to", "firefox", "-", input=json.dumps(profile)).stdout)
    assert written["threads"][0]["samples"]["time"] == [0.1, 0.25, 0.3, 0.4]


def test_samples_in_reverse(plateau):
    profile = cpuprofile([2] * 50 + [3] * 150, [2000] + [-10] * 199, endTime=2010)
    assert stacks_of(plateau, profile, "--metric", "cpu") == {"a": 500_000, "b": 1_500_000}


def test_late_samples_are_put_in_order_all_through_a_long_file(plateau):
    """Each b is listed before the a that precedes it, and lasts three times as long."""
    pairs = 150_000
    document = cpuprofile([3, 2] * pairs, [5, -1] * pairs, endTime=4 * pairs + 2)
    assert stacks_of(plateau, document, "--metric", "cpu") == {"a": 1000 * pairs, "b": 3000 * pairs - 2000}


def test_idle_is_not_cpu_time(plateau):
    profile = cpuprofile([2, 3, 3, 4], [100] * 4, names=["(program)", "(idle)", "(garbage collector)"])
    busy = {"(program)": 100_000, "(garbage collector)": 100_000}
    assert {row["name"]: row["self"] for row in rows_of(plateau, profile)} == busy
    assert stacks_of(plateau, profile, "--metric", "wall") == busy | {"(idle)": 200_000}
    assert report(plateau, "info", profile)["samples"] == 4


def test_lines(plateau):
    profile = cpuprofile([2] * 8, [100] * 8)
    ticks = [{"line": 11, "ticks": 3}, {"line": 12, "ticks": 1}]
    profile["nodes"][1] |= {"callFrame": v8_frame("a", "a.js", 9, 0), "hitCount": 4, "positionTicks": ticks}

    def lines():
        return {row["line"]: row["self"] for row in rows_of(plateau, profile, "--by", "line", "--metric", "samples")}

    assert lines() == {11: 6, 12: 2}
    del profile["samples"], profile["timeDeltas"]
    assert lines() == {11: 3, 12: 1}


def test_old_tree(plateau):
    leaf = {"functionName": "leaf", "url": "a.js", "lineNumber": 7, "id": 3, "hitCount": 3, "children": []}
    main = {"functionName": "main", "id": 2, "hitCount": 1, "children": [leaf]}
    profile = {"head": {"functionName": "(root)", "id": 1, "children": [main]}, "startTime": 5, "endTime": 7}
    assert stacks_of(plateau, profile, "--metric", "cpu") == {"main": 0.5e9, "main;leaf": 1.5e9}
    assert rows_of(plateau, profile)[0]["line"] == 7
    profile |= {"samples": [3, 2, 3], "timestamps": [5_000_000, 5_000_300, 5_000_400]}
    assert stacks_of(plateau, profile, "--metric", "cpu") == {"main": 100_000, "main;leaf": 500_000}


def test_nodes_may_name_parents_that_come_later(plateau):
    nodes = [{"id": 9, "parent": 4, "callFrame": v8_frame("b")}, {"id": 4, "callFrame": v8_frame("a")}]
    assert stacks_of(plateau, {"nodes": nodes, "samples": [9]}) == {"a;b": 1}
    nodes[1]["parent"] = 9
    assert "its own descendants" in refusal(plateau, {"nodes": nodes, "samples": [9]})


def test_missing_node(plateau):
    assert "sample 2 is of node 77" in refusal(plateau, cpuprofile([2, 77], [1, 1]))
