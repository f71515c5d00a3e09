"""The page, in a real browser."""

import json
import os
import re
from pathlib import Path

import pytest
from harness import ROOT, need, run, wait_until
from viewer import ROW_HEIGHT, Page

pytestmark = pytest.mark.together

HOSTILE = "</script><img src=x onerror=alert(1)><!--&amp"
STACKS = "main;parse;lex 10\nmain;parse;parse;lex 5\nmain;parse 5\nmain;render;malloc 30\nmain;render 50\n"
LOCK_SOURCE = ROOT / "examples" / "contended_lock.c"


@pytest.fixture
def load(browser):
    def load(path, fragment="", size=(1300, 900)):
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        return Page(browser, Path(path).resolve(), fragment)

    yield load
    assert browser.get_log("browser") == []  # The page's policy refuses every request, and a refusal is logged.
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


@pytest.fixture
def show(load, plateau, folder):
    def show(stacks, *options, fragment=""):
        run(plateau, "flame", "-o", "page.html", *options, "-", input=stacks, text=isinstance(stacks, str))
        return load("page.html", fragment)

    return show


@pytest.fixture(scope="module")
def recording(plateau, workshop):
    """Of six threads that contend for a lock. Its page is beside it."""
    program = workshop.build("cc", str(LOCK_SOURCE))
    path = program.with_suffix(".plateau")
    run(plateau, "record", "-o", path, "--", program)
    run(plateau, "flame", "-o", path.with_suffix(".html"), path)
    return path


def assert_table_is_tops(page, plateau, *arguments):
    """Digit for digit, margins too."""
    page.script("for (let i = 0; i < 9; i++) { table.scrollTop = 1e9; table.dispatchEvent(new Event('scroll')) }")
    shown = [f"{self} {total} {name}" for self, total, name, _ in page.rows("#table")]
    lines = run(plateau, "top", "-n", "0", *arguments).stdout.splitlines()
    figures = [" ".join(line.split()) + " " for line in lines if len(re.findall(r"\d\.\d% ", line)) >= 3]
    # The page has no column for the running sum.
    printed = [re.sub(r"^(.*?%(?: ±\S+)?) \S+%", r"\1", line).replace("≤ ", "≤") for line in figures]
    assert len(shown) == len(printed) > 0
    for row in shown:
        assert any(line.startswith(row.replace("≤ ", "≤") + " ") for line in printed), (row, printed)


def test_boxes_tooltips_and_shapes(show):
    page = show(STACKS)
    assert page.text("#headline") == "100 samples"
    assert page.texts("#views button") == ["Flame graph", "Table", "Sandwich"]
    assert page.tooltip(0.81, 2) == ["parse", "own code", "Total20 20.0% ±8.9", "Self5 5.0% ±6.2"]
    assert page.names(3, 0.29, 0.31, 0.85, 0.93) == ["malloc", "", "lex", "parse"]
    assert [page.colour(0.2, row) for row in range(5)] == ["other", "own", "own", "runtime", None]
    assert page.texts("#legend li") == ["own code", "runtime"]
    page.choose("order", "name")
    assert page.names(2, 0.19, 0.21) == ["parse", "render"]
    page.choose("shape", "flame")
    assert (page.sheet("graph")[4], page.names(3, 0.05, 0.3)) == (True, ["lex", "malloc"])
    page.choose("inverted", "1")
    assert page.names(1, 0.14, 0.16, 0.47, 0.51) == ["lex", "malloc", "parse", "render"]
    assert page.names(3, 0.05, 0.13) == ["main", "parse"]
    assert page.tooltip(0.05, 2)[2].startswith("By this path15 15.0%")


def test_zoom_back_and_links(show, load):
    page = show(STACKS)
    page.zoom(0.85, 2)
    assert page.names(3, 0.4, 0.6, 0.9) == ["lex", "parse", ""]
    page.zoom(0.6, 3)
    assert page.crumbs == ["all", "main", "parse", "parse"]
    link = page.script("return location.hash.slice(1)")
    page.back()
    assert page.crumbs == ["all", "main", "parse"]
    page.click("#crumbs .crumb")
    assert page.names(2, 0.6) == ["render"]
    page = load("page.html", link)
    assert (page.crumbs, page.names(4, 0.9)) == (["all", "main", "parse", "parse"], ["lex"])
    nonsense = "view=x&zoom=1.99.z&func=-1&of=length&metric=y&thread=7&since=a&sort=-&side=q&theme=__proto__"
    assert load("page.html", nonsense).crumbs == ["all", "main"]


def test_search(show):
    page = show(STACKS)
    for query, matched in [
        ("(", "incomplete pattern"),
        ("^(lex|render)$", "95.0% matched"),
        ("PARSE", "20.0% matched"),
    ]:
        page.search(query)
        assert page.text("#matched") == matched
        page.press("Enter")
    assert (page.colour(0.9, 2), page.colour(0.5, 2)) == ("own", "faded")
    assert page.text("#selection .name") == "parse"
    page.choose("view", "table")
    assert [row[2] for row in page.rows("#table")] == ["parse"]
    page.press("Escape")
    assert len(page.rows("#table")) == 5


def test_keys_table_and_sandwich(show, plateau):
    page = show(STACKS)
    page.press("ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    assert page.crumbs == ["all", "main", "parse"]
    page.press("c")
    assert page.tooltip(0.5, 0, "callees")[2].startswith("Total20 20.0%")  # Recursion counts once.
    assert page.names(1, 0.4, 0.6, 0.9, graph="callees") == ["lex", "parse", ""]
    assert page.names(1, 0.5, graph="callers") == ["main"]
    page.press("ArrowUp")
    assert page.text("#selection .name") == "main"

    page.press("2")
    Path("in").write_text(STACKS)
    assert_table_is_tops(page, plateau, "in")
    for order in (["lex", "main", "malloc", "parse", "render"], ["render", "parse", "malloc", "main", "lex"]):
        page.click("#table th.name button")
        assert [row[2] for row in page.rows("#table")] == order
    page.press("ArrowUp", "g")
    assert page.crumbs == ["all", "main", "render", "malloc"]
    page.press("Escape")
    assert page.crumbs == ["all", "main", "render"]

    light = page.script("return getComputedStyle(document.body).backgroundColor")
    page.press("d", "?")
    assert page.script("return getComputedStyle(document.body).backgroundColor") != light
    assert page.colour(0.2, 3) == "runtime"
    assert "reset the zoom" in page.texts("#help dd")


def test_numbers_are_tops_under_every_choice(load, plateau, recording):
    page = load(recording.with_suffix(".html"), "view=table")
    assert_table_is_tops(page, plateau, recording)
    metrics = page.script("return [...metric.options].map((option) => option.value)")
    assert {"samples", "cpu", "wait", "wall"} <= set(metrics)
    for name in metrics:
        page.click(f"#metric [value={name}]")
        assert_table_is_tops(page, plateau, "--metric", name, recording)

    page.click("#metric [value=wall]")
    page.drag("overview", 0.2, 0.7)
    since, until = page.address["since"], page.address["until"]
    assert float(until) / float(since) == pytest.approx(0.7 / 0.2, rel=0.05)
    in_range = ["--metric", "wall", "--since", since, "--until", until, recording]
    assert_table_is_tops(page, plateau, *in_range)

    page.choose("view", "timeline")
    page.click("#range")
    page.point_at_track(0, "mousePressed", "mouseReleased")
    page.point_at_track(0)
    name = page.text("#tooltip b")
    page.choose("view", "table")
    assert_table_is_tops(page, plateau, "--metric", "wall", "--thread", name.split()[-1], recording)
    for _ in range(4):
        page.back()
    assert_table_is_tops(page, plateau, *in_range)


def test_timeline_has_each_threads_running_and_waiting(load, plateau, recording):
    page = load(recording.with_suffix(".html"), "view=timeline&metric=wall")
    top = json.loads(run(plateau, "top", "--json", "--by", "thread", "--metric", "cpu", recording).stdout)
    cpu_ns = {str(row["tid"]): row["self"] for row in top["rows"]}
    tracks = {}
    for index in range(7):
        page.point_at_track(index)
        name, *states, _ = page.texts("#tooltip > *")
        tracks[name.split()[-1]] = {state.split(" ", 2)[2]: state.split()[:2] for state in states}
    assert len(tracks) == 7
    assert any("waiting" in states for states in tracks.values())
    for tid in sorted(tracks, key=lambda tid: cpu_ns.get(tid, 0))[-3:]:
        amount, unit = tracks[tid]["running"]
        # A sample's time is drawn before it, and so some may fall before the start.
        assert float(amount) * {"s": 1e9, "ms": 1e6}[unit] == pytest.approx(cpu_ns[tid], rel=0.25)

    whole = page.tooltip(0.5, 0)
    page.drag("tracks", 0.25, 0.5)
    first = page.address
    assert page.tooltip(0.5, 0) != whole
    page.press("]")
    assert float(page.address["since"]) == pytest.approx((float(first["since"]) + float(first["until"])) / 2)
    page.press("Escape")
    assert page.tooltip(0.5, 0) == whole


def test_findings_lead_to_the_graph_and_the_source(load, plateau, recording):
    page = load(recording.with_suffix(".html"))
    explained = run(plateau, "explain", "--reasons", recording).stdout
    assert page.text("#findings h2") == explained.splitlines()[0]
    headings = page.texts("#findings .heading")
    assert headings == re.findall(r"^\d\. (.*)", explained, re.MULTILINE)
    place = next(place for place, each in enumerate(headings, 1) if re.search("for a lock.*add_item", each))
    card = f"#findings li:nth-child({place})"
    page.click(f"{card} .finding")
    assert page.crumbs[-2] == "add_item"
    assert "pthread_mutex_lock" in page.crumbs[-1]
    assert "waiting" in [page.colour(0.5, row) for row in range(12)]

    page.click(f"{card} .link")
    lines = {int(number): (total, code) for _, total, number, code in page.rows("#source")}
    source = LOCK_SOURCE.read_text().splitlines()
    assert all(code.startswith(source[number - 1].strip()) for number, (_, code) in lines.items())
    number = source.index("    pthread_mutex_lock(&lock);") + 1
    assert lines[number][0].split(" ±")[0] in " ".join(run(plateau, "list", "add_item", recording).stdout.split())
    assert "%" in lines[number][0]


def test_nothing_overflows_a_phone(load, recording):
    page = load(recording.with_suffix(".html"), "since=0.01&search=lock", size=(360, 740))
    assert len(page.texts("#views button")) == 5
    for key in "12345":
        page.press(key)
        widest = """return Math.max(...[...document.querySelectorAll("button, select, canvas, table, li")]
                                        .map((each) => each.getBoundingClientRect().right))"""
        assert page.script(widest) <= 360, key


def test_a_graph_from_calls_is_called_an_estimate(load, plateau, folder):
    path = ROOT / "tests" / "data" / "python3.pstats"
    run(plateau, "flame", path)
    page = load("flame.html", "view=table")
    assert page.text("#cautions").startswith("An estimate")
    assert_table_is_tops(page, plateau, path)
    run(plateau, "diff", path, path, "-o", "diff.html")
    assert load("diff.html").text("#cautions").startswith("An estimate")


def test_diff(load, plateau, folder):
    Path("base").write_text("p;a 2000\np;b 2000\np;same 1000\nold 1500\n")
    Path("new").write_text("p;a 4000\np;b 1000\np;same 1010\nfresh 490\n")
    done = run(plateau, "diff", "base", "new", "--basis", "absolute", "-o", "diff.html")
    page = load("diff.html", "order=name")
    assert page.text("#findings h2") == done.stdout.splitlines()[0]
    assert page.names(1, 0.02, 0.1, 0.5) == ["fresh", "old", "p"]
    assert "removed" in page.tooltip(0.1, 1)[1]
    assert [page.colour(across, 2) for across in (0.4, 0.7, 0.9)] == ["grew", "shrank", "noise"]
    assert [page.colour(across, 1) for across in (0.02, 0.1, 0.5)] == ["grew", "shrank", "grew-below"]
    assert page.tooltip(0.5, 1)[2].startswith("Total5,000→6,010+1,010*")
    page.choose("side", "before")
    assert page.names(1, 0.02, 0.22, 0.24) == ["old", "old", "p"]
    page.press("b")
    assert page.names(1, 0.02, 0.07, 0.08) == ["fresh", "fresh", "p"]
    page.click("#findings .finding")
    assert page.crumbs == ["all", "p", "a"]

    page.choose("view", "table")
    printed = re.sub(r"[\s*]", "", done.stdout)
    rows = page.rows("#table")
    assert len(rows) == 6
    assert all(re.sub(r"[\s*]", "", "".join(row[:6])) in printed for row in rows), rows


def test_names_stay_text(show):
    names = [HOSTILE.encode(), b"<lambda>&", b"nul\0esc\x1b[31m", b"bad\xff\xfe", "한".encode() * 300]
    shown = [HOSTILE, "<lambda>&", r"nul\x00esc\x1b[31m", "bad\ufffd\ufffd", "한" * 300]
    page = show(b";".join(names) + b" 1\nwide 9\n", "--title", HOSTILE)
    Path("page.html").read_text(encoding="utf-8")
    assert page.text("#title") == HOSTILE
    assert [page.names(row, 0.95)[0] for row in range(1, 6)] == shown
    page.zoom(0.95, 5)
    page.press("c", "2")
    assert {row[2] for row in page.rows("#table")} == {"wide", *shown[:-1], "한" * 110 + "…"}
    assert page.script("return [document.images.length, document.scripts.length]") == [0, 3]


def test_the_end_of_a_deep_stack_can_be_reached(show):
    page = show("recurse;" * 200000 + "leaf 1\n")
    bottom_row = page.sheet("graph")[3] / ROW_HEIGHT - 1

    def is_at_leaf():
        page.script("document.querySelector('#graph .sheet').scrollTop = 1e9")
        return page.names(bottom_row, 0.5) == ["leaf"]

    wait_until(is_at_leaf, "the last row is reached")


def test_a_profile_with_nothing_left(show):
    page = show(STACKS, "--focus", "absent")
    for key in "123":
        page.press(key, "ArrowDown", "Enter", "Escape")
        assert page.text("#empty").startswith("There is nothing here")


def test_source_is_embedded_only_while_it_is_what_ran(plateau, folder):
    source = folder / "hot.c"
    cold = "\n" * 30 + "int cold(void) { return 12345; }\n"
    source.write_text("int main(void) { for (volatile long turn = 0; turn < 50000000; turn++); }\n" + cold)
    run(need("cc"), "-O1", "-g", source, "-o", "hot")
    run(plateau, "record", "--", "./hot")
    done = run(plateau, "flame", "-o", "-")
    assert ("volatile long turn" in done.stdout, "return 12345" in done.stdout) == (True, False)
    assert re.search(rf"holds source lines from .*{re.escape(str(source))}", done.stderr)
    done = run(plateau, "flame", "-o", "-", "--no-source")
    assert ("volatile long turn" in done.stdout, done.stderr) == (False, "")
    source.write_text("volatile long turn;\n")
    done = run(plateau, "flame", "-o", "-")
    assert ("volatile long turn" in done.stdout, "has changed since" in done.stderr) == (False, True)


def test_a_foreign_profile_cannot_embed_files(plateau, folder):
    Path("project").mkdir()
    for name in ["private.txt", "project/.env", "project/app.py"]:
        Path(name).write_text(f"text of {name}\n")
    Path("project/link.py").symlink_to(folder / "private.txt")
    files = [folder / "private.txt", "../private.txt", "link.py", ".env", folder / "project/app.py"]
    profile = "events: Ir\n" + "".join(f"fl={file}\nfn=f{index}\n1 10\n" for index, file in enumerate(files))

    done = run(plateau, "flame", "-o", "-", "-", input=profile)
    assert "text of private" not in done.stdout
    assert "text of project" not in done.stdout
    assert re.search("left out .*app.py.*--source-path", done.stderr)
    done = run(plateau, "flame", "-o", "-", "--source-path", "project", "-", input=profile)
    assert re.findall(r"text of (p[\w/.]+)", done.stdout) == ["project/app.py"]
    assert "holds source lines from project/app.py;" in done.stderr


def test_open(plateau, folder):
    Path("in").write_text(STACKS)
    Path("browser").write_text('#!/bin/sh\necho "$@" > opening && mv opening opened\n')
    Path("browser").chmod(0o755)
    bare = {name: value for name, value in os.environ.items() if "DISPLAY" not in name and name != "BROWSER"}
    run(plateau, "flame", "--open", "in", env=bare | {"BROWSER": "./absent:./browser --new-window"})
    wait_until(Path("opened").exists, "the browser has started")
    assert Path("opened").read_text() == f"--new-window {folder.resolve()}/flame.html\n"
    assert (
        "didn't open it" in run(plateau, "flame", "--open", "in", env=bare | {"BROWSER": "./absent"}, status=1).stderr
    )
    assert "no desktop" in run(plateau, "flame", "--open", "in", env=bare, status=1).stderr
    assert "needs a file" in run(plateau, "diff", "--open", "in", "in", status=2).stderr
