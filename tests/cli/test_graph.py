"""graph, on stacks whose answers are known, and with top against `go tool pprof`."""

import json
import random
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import need, pprof_program, run, together

pytestmark = together

STACKS = "main;f;g;f;f 10\nmain;h 90\n"
ALLOCATING = "main;parse;malloc 30\nmain;parse;lex;malloc 10\nmain;print;malloc;mmap 60\nmain;malloc_trim 100\n"


def report(plateau, text, *options, command="graph"):
    return json.loads(run(plateau, command, "--json", *options, "-", input=text).stdout)


def costs(rows):
    return {row["name"]: (row["self"], row["total"]) for row in rows}


def edges(graph):
    down = {(row["name"], call["name"]): call["total"] for row in graph["functions"] for call in row["callees"]}
    up = {(call["name"], row["name"]): call["total"] for row in graph["functions"] for call in row["callers"]}
    assert down == up
    return down


def outline(tree):
    return [("." * row["depth"] + row["name"], row["total"]) for row in tree["rows"]]


def paths(tree):
    path, found = [], {}
    for row in tree["rows"]:
        path[row["depth"] :] = [row["name"]]
        found[tuple(path)] = row["total"]
    return found


def random_stacks(seed):
    chance, stacks = random.Random(seed), Counter()
    for _ in range(300):
        stacks[tuple(chance.choices("abcdefghij", k=chance.randint(1, 9)))] += chance.randint(1, 99)
    return stacks


def folded(stacks):
    return "".join(f"{';'.join(stack)} {count}\n" for stack, count in stacks.items())


def drawn(plateau, text, *options):
    """The lines of text that Graphviz draws, for each kind of thing."""
    source = run(plateau, "graph", "--dot", *options, "-", input=text, text=isinstance(text, str)).stdout
    done = run(need("dot"), "-Tsvg", input=source, text=isinstance(text, str))
    things = {"graph": [], "node": [], "edge": []}
    for group in ElementTree.fromstring(done.stdout).findall(".//{*}g[@class]"):
        things[group.get("class")].append([line.text for line in group.findall("{*}text")])
    return things


def test_a_function_or_an_edge_counts_once_a_sample(plateau):
    graph = report(plateau, STACKS)
    expected = {"main": (0, 100), "h": (90, 90), "f": (10, 10), "g": (0, 10)}
    assert costs(graph["functions"]) == costs(report(plateau, STACKS, command="top")["rows"]) == expected
    assert edges(graph) == {("main", "h"): 90, ("main", "f"): 10, ("f", "g"): 10, ("g", "f"): 10, ("f", "f"): 10}
    assert edges(report(plateau, "f;g;f;g;f;g 7\n")) == {("f", "g"): 7, ("g", "f"): 7}
    (f,) = report(plateau, STACKS, "--function", "f")["functions"]
    callers = {call["name"]: (call["split"], call["recursive"], call["calls"]) for call in f["callers"]}
    assert callers == {"main": (10, False, None), "g": (0, True, None), "f": (0, True, None)}


def test_a_function_is_split_by_caller(plateau):
    assert run(plateau, "graph", "--function", "malloc", "-", input=ALLOCATING).stdout == (
        "200 samples\n"
        "\n"
        "     total total%       split%        function, ← callers, → callees\n"
        "\n"
        "        60  30.0% ±6.7   60.0% ±9.8     ← print\n"
        "        30  15.0% ±5.6   30.0% ±9.6     ← parse\n"
        "        10   5.0% ±4.0   10.0% ±7.4     ← lex\n"
        "       100  50.0% ±6.9                malloc\n"
        "        40  20.0% ±6.1                    (self)\n"
        "        60  30.0% ±6.7                  → mmap\n"
    )
    matched = report(plateau, ALLOCATING, "--function", "^mall")["functions"]
    assert {row["name"] for row in matched} == {"malloc", "malloc_trim"}
    assert "it has malloc" in run(plateau, "graph", "--function", "mallok", "-", input=ALLOCATING, status=1).stderr


def test_filters_and_limits(plateau):
    assert edges(report(plateau, ALLOCATING, "--focus", "lex", "--hide", "parse")) == {
        ("main", "lex"): 10,
        ("lex", "malloc"): 10,
    }
    assert report(plateau, ALLOCATING, "-n", "2")["left_out"] == 5
    text = run(plateau, "graph", "-n", "2", "-", input=ALLOCATING).stdout
    assert "→ and 1 more" in text
    assert "2 of 7 functions" in text


@pytest.mark.parametrize("options", ["--dot --tree", "--dot --json", "--depth 3", "--min 1", "--min nan --tree"])
def test_wrong_usage(plateau, options):
    assert options.split()[0] in run(plateau, "graph", *options.split(), status=2).stderr


def test_trees_against_plain_counting(plateau):
    stacks = random_stacks(0)
    down, up, under, above = Counter(), Counter(), Counter(), Counter()
    for stack, count in stacks.items():
        first = stack.index("a") if "a" in stack else None
        views = [(down, stack), (up, stack[::-1])]
        for tree, path in views if first is None else [*views, (under, stack[first:]), (above, stack[first::-1])]:
            tree.update({path[: depth + 1]: count for depth in range(len(path))})
    for flag, whole, of_a in ("--tree", down, under), ("--bottom-up", up, above):
        assert paths(report(plateau, folded(stacks), flag, "-n", "0")) == whole
        assert paths(report(plateau, folded(stacks), flag, "-n", "0", "--function", "a")) == of_a


def test_trees_say_what_was_pruned(plateau):
    for limit in ["-n", "4"], ["--min", "25", "--depth", "3"]:
        tree = report(plateau, ALLOCATING, "--tree", *limit)
        assert outline(tree) == [("main", 200), (".malloc_trim", 100), (".print", 60), ("..malloc", 60)]
        assert ([row["left_out"] for row in tree["rows"]], tree["left_out"]) == ([1, 0, 0, 1], 2)
    text = run(plateau, "graph", "--bottom-up", "--depth", "2", "-", input=ALLOCATING).stdout
    assert "← parse (+1)\n" in text
    assert "3 branches are left out" in text
    small = report(plateau, "main;big 100000\nmain;small 1\n", "--bottom-up", "--function", "small")
    assert outline(small) == [("small", 1), (".main", 1)]


def test_a_very_deep_stack(plateau):
    text = ";".join(f"f{depth % 1000}" for depth in range(200_000)) + " 1\n"
    assert edges(report(plateau, text, "-n", "0")) == {(f"f{i}", f"f{(i + 1) % 1000}"): 1 for i in range(1000)}
    for flag, first in ("--tree", "f0"), ("--bottom-up", "f999"):
        tree = report(plateau, text, flag, "-n", "0")
        assert (tree["rows"][0]["name"], len(tree["rows"]), tree["left_out"]) == (first, 1000, 1)


def test_graphviz_draws_it_and_says_what_was_pruned(plateau):
    whole = drawn(plateau, STACKS)
    assert ["f", "total 10 (10.0% ±7.4)", "self 10 (10.0% ±7.4)"] in whole["node"]
    assert (len(whole["node"]), len(whole["edge"]), whole["graph"]) == (4, 5, [["100 samples"]])
    pruned = drawn(plateau, STACKS + "".join(f"main;tiny{i} 0.1\n" for i in range(50)))
    assert len(pruned["node"]) == 4
    assert pruned["graph"][0][-1].startswith("4 of 54 functions and 5 of 55 edges")
    assert {lines[0] for lines in drawn(plateau, ALLOCATING, "--function", "lex")["node"]} == {"parse", "lex", "malloc"}


def test_names_stay_text(plateau):
    hostile = b'main;\x1b[2J"]\\N&lt<b>\x00\xff\xef\xbf\xbf\\ 1\n'
    shown = '\\x1b[2J"]\\N&lt<b>\\x00\ufffd'
    for options in [], ["--tree"], ["--bottom-up"]:
        assert shown in run(plateau, "graph", *options, "-", input=hostile, text=False).stdout.decode()
    assert {lines[0] for lines in drawn(plateau, hostile)["node"]} == {"main", shown + "\ufffd\\"}


def test_namesakes_and_inlined_calls(ptrace_recorder, plateau):
    for folder in "ab":
        Path(folder).mkdir()
        Path(folder, "part.c").write_text(
            "static inline __attribute__((always_inline)) void spin(void) { for (volatile int i = 0; i < 4e7; i++); }\n"
            "static __attribute__((noipa)) void work(void) { spin(); }\n"
            f"void {folder}(void) {{ work(); }}\n"
        )
    Path("main.c").write_text("void a(void), b(void);\nint main(void) { a(); b(); }\n")
    run(need("gcc"), "-O1", "-g", "main.c", "a/part.c", "b/part.c", "-o", "app")
    path = ptrace_recorder.record("./app").path
    text = run(plateau, "graph", "--function", "work", path).stdout
    tree = run(plateau, "graph", "--tree", path).stdout
    for folder in "ab":
        assert re.search(rf"← {folder}  part.c:3\n.* work  \S*{folder}/part.c:2\n", text)
        assert re.search(rf"→ spin \(inlined\)  \S*{folder}/part.c:1\n", text)
        assert re.search(rf" spin \(inlined\).*{folder}/part.c:1\n", tree)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Protocol buffers, from pairs of a field's number and either an integer or bytes."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def pprof_file(stacks):
    """profile.proto, with one number for a name's string, function and location."""
    names = sorted({name for stack in stacks for name in stack})
    ids = {name: number for number, name in enumerate(names, 3)}
    return message(
        (1, message((1, 1), (2, 2))),
        *((2, message(*((1, ids[name]) for name in stack[::-1]), (2, count))) for stack, count in stacks.items()),
        *((4, message((1, number), (4, message((1, number))))) for number in ids.values()),
        *((5, message((1, number), (2, number))) for number in ids.values()),
        *((6, text.encode()) for text in ["", "samples", "count", *names]),
    )


@pytest.fixture(scope="session")
def pprof(workshop):
    return pprof_program(), "-symbolize=none", "-nodefraction=0", "-edgefraction=0", "-nodecount=0"


def assert_same_as_pprof(plateau, pprof, stacks):
    Path("stacks.pb").write_bytes(pprof_file(stacks))
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.+)$", run(*pprof, "-top", "stacks.pb").stdout, re.M)
    expected = {name: (int(own), int(total)) for own, total, name in rows}
    graph = report(plateau, folded(stacks), "-n", "0")
    assert costs(report(plateau, folded(stacks), "-n", "0", command="top")["rows"]) == expected
    assert costs(graph["functions"]) == expected

    calls = {}
    for block in re.split(r"^-+\+-+$", run(*pprof, "-tree", "stacks.pb").stdout, flags=re.M)[2:-1]:
        function = re.search(r"% +\| (\S.*)", block)
        for cost, callee in re.findall(r"(\d+) +\S+% \|   (.+)", block[function.end() :]):
            calls[function[1], callee] = int(cost)
    assert calls.keys() == {(a, b) for stack in stacks for a, b in pairwise(stack) if a != b}
    # pprof has no edge from a function to itself.
    assert {(a, b): cost for (a, b), cost in edges(graph).items() if a != b} == calls


@pytest.mark.parametrize("seed", range(2))
def test_random_stacks_against_pprof(plateau, pprof, seed):
    assert_same_as_pprof(plateau, pprof, random_stacks(seed))


def test_a_recording_against_pprof(plateau, pprof, ptrace_recorder, build_once):
    stacks = ptrace_recorder.record(build_once("hot_main.c", "hot.c"), 0.2).stacks()
    assert any("hot" in stack for stack in stacks)
    assert_same_as_pprof(plateau, pprof, {stack: count for stack, count in stacks.items() if stack})
