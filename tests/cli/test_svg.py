"""The SVG flame graphs, through an XML parser and in a real browser."""

import json
import math
import random
import re
from collections import Counter
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import ROOT, run

pytestmark = pytest.mark.together
DATA = ROOT / "tests" / "data"
STACKS = "main;parse;lex 10\nmain;parse;parse;lex 5\nmain;parse 5\nmain;render 80\n"
BASE = "main;p;a 200\nmain;p;b 200\nmain;old;gone 150\nmain;less 300\nmain;same 300\nmain;stray 1\n"
NEW = "main;p;a 400\nmain;p;b 210\nmain;fresh 90\nmain;less 100\nmain;same 290\n"
# What a profile holds, and how it must be shown.
HOSTILE = {
    b"</script><img src=x onerror=alert(1)>": "</script><img src=x onerror=alert(1)>",
    b"<lambda>": "<lambda>",
    b"]]><!--&amp\"'": "]]><!--&amp\"'",
    b"nul\x00esc\x1b[2J": "nul\\x00esc\\x1b[2J",
    b"bad\xff\xed\xa0\x80": "bad" + "\ufffd" * 4,
    "banned\ufffe\uffff\u202e".encode(): "banned\ufffd\ufffd\\u202e",
    ("한" * 300).encode(): "한" * 300,
    ("\ufdfd" * 99).encode(): "\ufdfd" * 99,
}


@dataclass
class Box:
    path: tuple
    classes: set
    lines: list
    label: str
    x: float
    width: float

    def figure(self, kind):
        return next(line.removeprefix(f"{kind} ") for line in self.lines if line.startswith(f"{kind} "))


class Picture:
    """What the file says without its script."""

    def __init__(self, path):
        self.path = Path(path).resolve()
        self.root = ElementTree.parse(path).getroot()
        self.words = " ".join(text.text for text in self.root.findall("{*}text"))
        self.legend = [text.text for text in self.root.findall("{*}g[@id='legend']/{*}text")]
        self.graphs = [list(self.boxes_of(graph)) for graph in self.root.findall("{*}g[@class='graph']")]
        self.boxes = self.graphs[0]

    @staticmethod
    def boxes_of(graph):
        """Paths come from where the boxes are drawn."""
        last_at = {}
        for group in graph:
            name, *lines = group.findtext("{*}title").split("\n")
            x, y, width, height = (float(group.find("{*}rect").get(key)) for key in ("x", "y", "width", "height"))
            above = last_at.get(y - height - 1)
            assert not above or above.x - 0.02 <= x <= x + width <= above.x + above.width + 1.02
            assert y not in last_at or last_at[y].x + last_at[y].width <= x + 0.02
            path = (*above.path, name) if above else ()
            last_at[y] = Box(path, set(group.get("class").split()), lines, group.findtext("{*}text", ""), x, width)
            yield last_at[y]

    def box(self, path, graph=0):
        return next((box for box in self.graphs[graph] if box.path == tuple(path.split(";"))), None)


def saved(name, stacks):
    if isinstance(stacks, Path):
        return stacks
    Path(name).write_bytes(stacks.encode() if isinstance(stacks, str) else stacks)
    return name


@pytest.fixture
def flame(plateau):
    def flame(stacks, *options):
        run(plateau, "flame", "-o", "flame.svg", *options, saved("stacks", stacks))
        return Picture("flame.svg")

    return flame


@pytest.fixture
def diff(plateau):
    def diff(bases, news, *options):
        bases, news = (
            [saved(f"{side}{i}", s) for i, s in enumerate(runs)] for side, runs in (("b", bases), ("n", news))
        )
        run(plateau, "diff", "-o", "diff.svg", *options, "--base", *bases, "--new", *news, errors="replace")
        return Picture("diff.svg")

    return diff


def test_boxes_title_and_legend(flame):
    picture = flame(STACKS + "main;render;malloc;clear_page_[k] 100\n", "--title", "A run")
    assert picture.words.startswith("A run 200 samples. Widths show samples, 200 in all.")
    assert "Not drawn" not in picture.words
    assert picture.legend == ["own code", "runtime", "kernel", "other"]
    assert [box.label for box in picture.boxes[:4]] == ["all", "main", "parse", "lex"]
    assert picture.box("main;parse;parse").label == ""  # It has room for three characters.
    assert picture.box("main;parse").lines == ["total 20, 10.0% ±4.9", "self 5, 2.5% ±3.2", "own code"]
    assert picture.box("main;parse").width == pytest.approx(picture.boxes[0].width / 10, abs=1)
    assert picture.box("main;render;malloc;clear_page").classes == {"kernel"}


def test_sums_equal_tops(flame, plateau):
    chance = random.Random(1)
    lines = (
        f"{';'.join(chance.choices('abcdef', k=chance.randint(1, 7)))} {chance.randint(9, 99)}\n" for _ in range(400)
    )
    own, total = Counter(), Counter()
    for box in flame("".join(lines)).boxes[1:]:
        *callers, name = box.path
        own[name] += int(box.figure("self").split(", ")[0].replace(",", ""))
        total[name] += int(box.figure("total").split(", ")[0].replace(",", "")) * (name not in callers)
    rows = json.loads(run(plateau, "top", "--json", "stacks").stdout)["rows"]
    assert {name: (own[name], total[name]) for name in total} == {r["name"]: (r["self"], r["total"]) for r in rows}


def test_a_recordings_tooltips_read_as_top_does(flame, plateau):
    boxes = flame(DATA / "version-1.plateau").boxes[1:]
    table = " ".join(run(plateau, "top", "-n", "0", DATA / "version-1.plateau").stdout.split())
    names = Counter(box.path[-1] for box in boxes)
    alone = [box for box in boxes if names[box.path[-1]] == 1]
    assert len(alone) > 3
    for box in alone:
        own, total, name = (
            re.escape(t.replace(", ", " ")) for t in (box.figure("self"), box.figure("total"), box.path[-1])
        )
        assert re.search(rf" {own} \S+ {total} {name} ", table)
    assert re.fullmatch(r".*word_count\.c:\d+ in \S+", next(box for box in boxes if box.path[-1] == "main").lines[2])


@pytest.mark.alone
def test_waits_have_their_colour(flame, ptrace_recorder):
    picture = flame(ptrace_recorder.record("sleep", 0.3).path, "--metric", "wait")
    assert any(box.classes == {"waiting"} and box.path[-1].startswith("[sleep") for box in picture.boxes)
    assert "waiting" in picture.legend


def test_labels_keep_what_says_most(flame):
    labels = {
        "std::vector<std::pair<int, long>>::push_back": "vector<…>::push_back",
        "org.example.store.cache.Shard.evict": "cache.Shard.evict",
        "a_function_with_a_long_name.cold": "a_function_with_a_l…",
        "libsomething-long.so.6+0x1234": "libsomething-long.s…",
        "한" * 300: "한" * 9 + "…",
    }
    picture = flame("".join(f"{name} 12\n" for name in labels) + "rest 40\n")
    assert {name: picture.box(name).label for name in labels} == labels


def test_calls_without_stacks_are_an_estimate(flame, diff):
    calls = DATA / "small.callgrind"
    for picture in flame(calls), diff([calls], [calls]):
        assert "An estimate" in picture.words
        assert max(len(box.path) for box in picture.boxes) > 1


def test_nothing_and_less(flame):
    assert "Nothing was sampled" in flame("main 0\n").words
    picture = flame("main;up 30\nmain;down -30\n")
    assert "negative" in picture.words
    assert picture.box("main;down").figure("total").startswith("-30")
    assert picture.box("main;down").width == picture.box("main;up").width > 500


def test_a_deep_stack_keeps_both_ends(flame):
    picture = flame(";".join(f"f{depth}" for depth in range(200_000)) + " 1\n")
    ends = [f"f{depth}" for depth in (*range(100), *range(199_900, 200_000))]
    assert list(picture.boxes[-1].path) == [*ends[:100], "[up to 199,800 frames left out]", *ends[100:]]
    assert "the middle of very deep stacks" in picture.words


def test_a_huge_profile_keeps_the_widest(flame):
    picture = flame("".join(f"main;{'&' * 300}{i} {1 + i // 1000}\n" for i in range(4000)))
    assert picture.path.stat().st_size < 3.2e6
    kept = {int(box.path[1].lstrip("&")) for box in picture.boxes[2:]}
    assert set(range(3000, 4000)) < kept < set(range(2000, 4000))
    assert "each at most 0.03% of the width" in picture.words
    assert picture.box("main").figure("total").startswith("10,000,")


def test_hairlines_dont_make_it_tall(flame):
    picture = flame("main 999\n" + "main" + ";deeper" * 150 + " 1\n")
    assert len(picture.boxes) == 33
    assert "each at most 0.1% of the width" in picture.words


def test_what_changed(diff):
    picture = diff([BASE], [NEW], "--basis", "absolute")
    new, base = ({box.path[-1]: " ".join(sorted(box.classes)) for box in boxes[2:]} for boxes in picture.graphs)
    both = {"p": "grew-below", "a": "grew", "b": "noise", "less": "shrank", "same": "noise"}
    assert new == both | {"fresh": "alone grew"}
    assert base == both | {"old": "alone shrank-below", "gone": "alone shrank", "stray": "noise"}
    assert picture.box("main;p").lines == ["total 400 to 610, +210 ±62.4", "self 0 to 0, 0"]
    assert picture.box("main;old", 1).lines[-1] == "removed"
    assert picture.box("main;p;a").width == pytest.approx(2 * picture.box("main;p;a", 1).width, abs=1.1)


def test_one_function_can_change_both_ways(diff):
    picture = diff(["a;f 300\nb;f 100\n"], ["a;f 1000\nb;f 3000\n"])
    assert (picture.box("a;f").classes, picture.box("b;f").classes) == ({"shrank"}, {"grew"})
    assert picture.box("b;f").figure("self").startswith("25.0% to 75.0%, +50.0")
    assert picture.graphs[0][0].width == picture.graphs[1][0].width


def test_noise_is_grey(diff):
    chance = random.Random(1)
    paths = [f"main;f{i % 20};g{i}" for i in range(300)]
    base, new = ("".join(f"{p} {n}\n" for p, n in Counter(chance.choices(paths, k=30_000)).items()) for _ in range(2))
    assert diff([base], [new]).legend == ["within noise"]
    # Far beyond sampling noise, but the runs of one side differ as much.
    bases, news = ([f"main;f {count}\n" for count in counts] for counts in ((1000, 3000, 2000), (1500, 3500, 2500)))
    assert diff(bases, news, "--basis", "absolute").legend == ["within noise"]


# Machado, Oliveira and Fernandes (2009), on linear RGB.
SIGHTS = {
    "normal": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "protanopia": ((0.152286, 1.052583, -0.204868), (0.114503, 0.786281, 0.099216), (-0.003882, -0.048116, 1.051998)),
    "deuteranopia": ((0.367322, 0.860646, -0.227968), (0.280085, 0.672501, 0.047413), (-0.01182, 0.04294, 0.968881)),
    "tritanopia": ((1.255528, -0.076749, -0.178779), (-0.078411, 0.930809, 0.147602), (0.004733, 0.691367, 0.3039)),
}
TO_XYZ = ((0.4339, 0.3762, 0.1899), (0.2126, 0.7152, 0.0722), (0.0177, 0.1095, 0.8728))  # White is 1, 1, 1.


def seen(colour, sight):
    """Its luminance, and its place in CIELAB."""
    values = [v / 3294.6 if v <= 10 else ((v / 255 + 0.055) / 1.055) ** 2.4 for v in bytes.fromhex(colour)]
    for matrix in sight, TO_XYZ:
        values = [min(max(sum(a * b for a, b in zip(row, values, strict=True)), 0), 1) for row in matrix]
    x, y, z = (v ** (1 / 3) if v > 0.008856 else 7.787 * v + 16 / 116 for v in values)
    return values[1], (116 * y - 16, 500 * (x - y), 200 * (y - z))


def test_colours_suit_every_sight(flame, diff):
    for picture, count in (flame(STACKS), 6), (diff([BASE], [NEW]), 5):
        for theme in picture.root.findtext("{*}style").split("@media"):
            fills = dict(re.findall(r"\.([a-z -]+){fill:#(\w+)}", theme))
            label = fills.pop("graph text")
            del fills["note"], fills["fold"]
            assert len(fills) == count
            for name, sight in SIGHTS.items():
                for a, b in combinations(fills, 2):
                    assert math.dist(seen(fills[a], sight)[1], seen(fills[b], sight)[1]) > 15, (name, a, b)
                for key, fill in fills.items():
                    darker, lighter = sorted(seen(colour, sight)[0] + 0.05 for colour in (fill, label))
                    assert lighter / darker >= 4.5, (name, key)


class Window:
    def __init__(self, browser):
        self.browser = browser

    def shown(self, graph=0):
        """Each visible box's name, label, share of the root's width, and the room left after its label."""
        script = """const groups = [...document.querySelectorAll(".graph")[arguments[0]].children];
                    const whole = groups[0].children[1].getBoundingClientRect().width;
                    return groups.filter((group) => group.getClientRects().length).map((group) => {
                      const [title, rect, text] = group.children, box = rect.getBoundingClientRect();
                      return [title.textContent.split("\\n")[0], text?.textContent ?? "", box.width / whole,
                              text ? box.right - text.getBoundingClientRect().right : 0];
                    });"""
        return self.browser.execute_script(script, graph)

    def shares(self, graph=0):
        return [(name, round(share, 2)) for name, _, share, _ in self.shown(graph)]

    def click(self, name):
        script = """return [...document.querySelectorAll(".graph title")]
                      .find((title) => title.textContent.startsWith(arguments[0]))
                      .nextSibling.getBoundingClientRect()"""
        box = self.browser.execute_script(script, name)
        for kind in "mousePressed", "mouseReleased":
            place = {"x": box["left"] + box["width"] / 2, "y": box["top"] + box["height"] / 2}
            self.browser.execute_cdp_cmd(
                "Input.dispatchMouseEvent", {"type": kind, "button": "left", "clickCount": 1, **place}
            )

    def press(self, key):
        self.browser.execute_cdp_cmd("Input.dispatchKeyEvent", {"type": "keyDown", "key": key})

    def search(self, query):
        self.press("/")
        self.browser.execute_cdp_cmd("Input.insertText", {"text": query})
        matched = self.browser.execute_script("return document.getElementById('matched').textContent")
        self.press("Escape")
        return matched


@pytest.fixture
def show(browser):
    def show(picture, scripts=True):
        browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not scripts})
        browser.get(picture.path.as_uri())
        browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
        assert browser.execute_script("return !!document.getElementById('search')") == scripts
        return Window(browser)

    yield show
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_zoom_and_search(flame, show):
    window = show(flame(STACKS))
    whole = window.shares()
    window.click("parse")
    assert window.shares() == [("all", 1), ("main", 1), ("parse", 1), ("lex", 0.5), ("parse", 0.25), ("lex", 0.25)]
    queries = {"PARSE": "20.0% matched", "^(lex|render)$": "95.0% matched", "(": "0.0% matched"}
    assert {query: window.search(query) for query in queries} == queries
    window.press("Escape")
    assert window.shares() == whole


def test_both_sides_zoom_together(diff, show):
    window = show(diff([BASE], [NEW], "--basis", "absolute"))
    window.click("p\n")
    assert window.shares(0)[2:] == [("p", 1), ("a", 0.66), ("b", 0.34)]
    assert window.shares(1)[2:] == [("p", 0.66), ("a", 0.33), ("b", 0.33)]
    assert window.search("^a$") == "17.4% → 36.7% matched"
    window.press("Escape")
    window.click("old")
    assert [[name for name, _ in window.shares(graph)[2:]] for graph in (0, 1)] == [[], ["old", "gone"]]


def test_names_stay_text_and_fit(flame, diff, show):
    stacks = b"".join(b"main;zoom;" + name + b" 1\n" for name in HOSTILE) + b"main;rest 12\n"
    title, names = next(iter(HOSTILE.values())), {"all", "main", "zoom", *HOSTILE.values()}
    assert {box.path[-1] for box in diff([stacks], [stacks * 99]).boxes[1:]} == names - {"all"} | {"rest"}
    picture = flame(stacks, "--title", title)
    assert picture.words.startswith(title)
    still, window = show(picture, scripts=False).shown(), show(picture)
    window.click("zoom")
    for shown, expected in (still, names | {"rest"}), (window.shown(), names):
        assert {name for name, *_ in shown} == expected
        for name, label, _, room in shown:
            assert label and name.startswith(label.removesuffix("…")) and room >= 0, (name, label, room)
    assert window.browser.execute_script(
        "return [document.title, document.querySelectorAll('script, img').length]"
    ) == [title, 1]


def test_it_shows_as_an_image_in_both_themes(flame, browser):
    script = """const [source, x, y, done] = arguments, image = new Image();
                image.onerror = () => done("broken");
                image.onload = () => {
                  const pixel = new OffscreenCanvas(1, 1).getContext("2d");
                  pixel.drawImage(image, -x, -y);
                  done([image.naturalWidth, ...pixel.getImageData(0, 0, 1, 1).data]);
                };
                document.body.append(image);
                image.src = "data:image/svg+xml," + encodeURIComponent(source);"""
    picture = flame(STACKS)
    y = float(picture.root.find("{*}g[@class='graph']/{*}g[@class='own']/{*}rect").get("y")) + 8
    fills = re.findall(r"\.own{fill:#(\w+)}", picture.root.findtext("{*}style"))
    browser.get("data:text/html,<body>")
    for theme, fill in zip(("light", "dark"), fills, strict=True):
        browser.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": theme}]}
        )
        assert browser.execute_async_script(script, picture.path.read_text(), 600, y) == [
            1200,
            *bytes.fromhex(fill),
            255,
        ]
