"""`plateau query`: selecting flushes, charting their cost, and comparing them."""

import json
import random
import re
import shlex
import time
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest
from harness import ROOT, run, together
from stores import DAY, HOUR, MONDAY, SECOND, Store, feed, flush

pytestmark = together
DATA = ROOT / "tests" / "data"
TUESDAY = ["--since", "2025-03-11", "--until", "2025-03-12"]
ODD = "a'b\"c\\=\x1b[31m"


@pytest.fixture(scope="module")
def week(plateau, workshop):
    """A flush every half hour for three days. On Tuesday version 2 doubles the cost of `parse`, and has flushes of
    twice the length. Each day has the same noise."""
    lines = []
    for start in range(MONDAY, MONDAY + 3 * DAY, HOUR // 2):
        version, chance = 1 + (start >= MONDAY + DAY), random.Random(start % DAY)
        rates = {"main;serve;parse": 15 * version, "main;serve;parse;parse_int": 5, "main;serve;reply": 30, "main": 10}
        means = {stack: rate * 15 * version for stack, rate in rates.items()}
        path = workshop.folder / f"week-{start}.folded"
        path.write_text("".join(f"{stack} {round(chance.gauss(mean, mean**0.5))}\n" for stack, mean in means.items()))
        lines.append(flush(path, start, 15 * version * SECOND, version=version, host="ab"[len(lines) % 2], odd=ODD))
    feed(workshop.folder / "week.db", lines)
    return Store(plateau, workshop.folder / "week.db")


def test_labels(week):
    listing = week.json()
    assert (listing["flushes"], listing["recorded_ns"], listing["start_unix_ns"]) == (144, 3600 * SECOND, MONDAY)
    labels = [("host", "a", 72), ("host", "b", 72), ("odd", ODD, 144), ("version", "1", 48), ("version", "2", 96)]
    assert [tuple(label.values()) for label in listing["labels"]] == labels
    text = week.query("--labels", "--label", "host=b", "--label", f"odd={ODD}", *TUESDAY).stdout
    assert text.startswith("24 flushes with host=b odd=") and "Tue 2025-03-11 00:30:00 to 23:30:30 UTC" in text
    assert re.search(r"24  version=2$", text) and "version=1" not in text and "\x1b" not in text


@pytest.mark.parametrize(
    ("text", "zone", "hours"),
    [
        ("2025-03-11", "UTC", 24),
        ("2025-03-11", "CET-1", 23),
        ("2025-03-11Z", "CET-1", 24),
        ("2025-03-11T09:30", "UTC", 33.5),
        ("2025-03-11 09:30:00", "EST5EDT,M3.2.0,M11.1.0", 37.5),
        ("2025-03-11T09:30Z", "CET-1", 33.5),
        ("2025-03-11 09:30:00 UTC", "CET-1", 33.5),
        ("2025-03-11T09:30:00+05:30", "UTC", 28),
        ("2025-03-11 09:30:00 -0100", "UTC", 34.5),
        ("2025-03-11T09:30-01", "UTC", 34.5),
        ("2025-03-11T09:30:00.000000001Z", "UTC", 34),
        (f"@{MONDAY // SECOND + 3600}", "CET-1", 1),
    ],
)
def test_dates(week, text, zone, hours):
    assert week.json("--until", text, zone=zone)["flushes"] == 2 * hours
    assert week.json("--since", text, "--until", "9999-01-01", zone=zone)["flushes"] == 144 - 2 * hours


def test_times_before_now(plateau):
    store, now = Store(plateau), time.time_ns()
    feed(store.path, [flush({"main": 1}, now - hours * HOUR - HOUR // 2) for hours in range(8 * 24)])
    for text, flushes in {"2h": 2, "120m": 2, "7200s": 2, "1.5d": 36, "1d12h": 36, "1w": 168, "1000w": 192}.items():
        assert store.json("--since", text, "--until", "now")["flushes"] == flushes
    # A zone in which it is about noon, so that the day can't change meanwhile.
    east = 12 - datetime.now(UTC).hour
    today = datetime.now(timezone(timedelta(hours=east))).replace(hour=0, minute=0, second=0, microsecond=0)
    for text, days in {"today": 0, "yesterday": 1, (today - timedelta(5)).strftime("%A"): 5}.items():
        named = store.json("--since", text, zone=f"ANY{-east}")
        assert named == store.json("--since", (today - timedelta(days)).isoformat())


def test_bad_times_are_refused(week):
    dates = ["2025-02-30", "2025-13-01", "2025-00-10", "03/11/2025", "25-03-11", "2025-03-11T24:00", "2025-03-11T9:30"]
    for text in "", "2", "-2h", "2y", "h", "1..5h", "2h ago", "2025-03-11T", "2025-03-11T09:30+1", "@", *dates:
        assert f'not "{text}"' in week.query(f"--since={text}", status=2).stderr


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--since 1h --until 2h", "--until must be later"),
        ("--label version", "takes KEY=VALUE"),
        ("--label a=1 --label a=2", "two values"),
        ("--chart -o out", "doesn't go with"),
        ("--metric cpu -o out", "give it to the command that reads"),
        ("--fail-above 5", "needs --diff"),
        ("--chart --step 5", "a length of time"),
        ("--diff", "say where the new period starts"),
        ("--base-label version=1", "on both sides"),
        ("--since 2d --base-shift 1d", "on both sides"),
        ("--since 2d --base-since 3d --base-until 4d", "must end later"),
        ("--since 2025-03-11 09:30", "quote a date"),
    ],
)
def test_wrong_usage(week, words, complaint):
    assert complaint in week.query(*words.split(), status=2).stderr


def test_the_store_is_never_overwritten(week):
    Path("link").symlink_to(week.path)
    assert "is the store" in week.query("-o", "link", status=2).stderr


def test_an_empty_selection_says_what_there_is(plateau, week):
    held = "the store holds 48 flushes with version=1, Mon 2025-03-10 00:00:00 to 23:30:15 UTC"
    for action in ["-o", "out"], ["--chart"], []:
        assert held in week.query("--label", "version=1", *TUESDAY, *action, status=1).stderr
    assert not Path("out").exists()
    said = week.query("--label", "version=3", status=1).stderr
    assert "no flushes with version=3" in said and "version=1 version=2; its other labels are host, odd" in said
    assert "no flushes for the base" in week.query("--since", "2025-03-10", "--diff", status=1).stderr
    Path("empty").touch()
    assert "holds no flushes yet" in Store(plateau, "empty").query(status=1).stderr
    assert not Path("empty").stat().st_size


def test_a_step_keeps_time_in_the_profile(week):
    tuesday = ["convert", "--to", "folded", "--since", "24h", "--until", "48h"]
    assert sorted(week.into(tuesday, "--step", "1h").splitlines()) == sorted(
        week.into(tuesday[:3], *TUESDAY).splitlines()
    )


def test_a_function_over_time_agrees_with_top(week):
    chart = week.json("--function", "parse", "--step", "1d")
    assert [period["start"] for period in chart["periods"]] == [f"2025-03-{day}T00:00:00Z" for day in (10, 11, 12)]
    assert [period["rate"] for period in chart["periods"]] == pytest.approx([20, 35, 35], rel=0.03)
    top = json.loads(week.into(["top", "--json"], *TUESDAY))
    row, period = next(row for row in top["rows"] if row["name"] == "parse"), chart["periods"][1]
    assert (period["self"], period["total"], period["whole"]) == (row["self"], row["total"], top["total"])
    # A pattern takes the other way, on which the samples are summed here and not in the store.
    assert week.json("--function", "^pars.$", "--step", "1d") == chart
    assert week.json("--chart", "--focus", "^parse$", "--step", "1d")["periods"][1]["whole"] == row["total"]
    assert "matches 2 functions: parse, parse_int" in week.query("--function", "pars", status=1).stderr
    assert "it has parse" in week.query("--function", "parser", status=1).stderr


def test_the_chart_leads_to_the_function_that_rose(plateau, week):
    *rows, _, finding, command = week.query("--chart", zone="CET-1").stdout.splitlines()[4:]
    assert len(rows) == 37 and rows[0].startswith("Mon 2025-03-10 00:00") and all("█" in row for row in rows)
    assert re.match("The clearest rise is near Tue 2025-03-11 0[02]:00", finding)
    verdict = run(plateau, *shlex.split(command)[1:]).stdout
    assert verdict.startswith("Regressed: samples went from") and "The clearest change: parse went from" in verdict
    assert "clearest" not in week.query("--chart", "--since", "2025-03-11").stdout


@pytest.mark.parametrize(
    "sides",
    [
        [*TUESDAY, "--diff"],
        [*TUESDAY, "--base-since", "2025-03-01"],
        ["--since", "2025-03-12", "--until", "2025-03-13", "--base-shift", "2d"],
        ["--since", "2025-03-12", "--base-until", "2025-03-11"],
        ["--base-label", "version=1", "--label", "version=2", "--label", "host=a"],
    ],
)
def test_diff_compares_each_second_recorded(week, sides):
    diff = week.json(*sides, "--fail-above", "10", status=3)
    assert (diff["verdict"], diff["basis"], diff["per"], diff["noise"]) == ("regressed", "absolute", "second", "runs")
    assert 12 <= diff["runs_base"] <= 24 and 12 <= diff["runs_new"] <= 24
    assert [diff["total_base"], diff["total_new"]] == pytest.approx([60, 75], rel=0.03)
    first, reply = diff["rows"][0], next(row for row in diff["rows"] if row["name"] == "reply")
    assert (first["name"], first["significant"], reply["significant"]) == ("parse", True, False)
    assert [first["self_base"], first["self_new"]] == pytest.approx([15, 30], rel=0.05)


def test_diff_keeps_its_options(week):
    assert (
        week.json("--since", "2025-03-12", "--until", "2025-03-13", "--diff", "--fail-above", "5")["verdict"]
        == "no-change"
    )
    assert week.json(*TUESDAY, "--diff", "--ignore", "parse")["verdict"] == "no-change"
    assert week.json(*TUESDAY, "--diff", "--basis", "share", "--step", "6h")["runs_new"] == 4
    text = week.query(*TUESDAY, "--diff", "--markdown", "-o", "out.svg", "--title", "Tuesday's rise").stdout
    assert text.startswith("**Regressed:**") and "48 flushes" in text
    assert "s rise" in Path("out.svg").read_text() and "parse_int" in Path("out.svg").read_text()


def test_a_last_short_flush_is_no_run_and_bursts_are_many(plateau):
    store = Store(plateau)
    starts = [MONDAY + days * DAY + i * 15 * SECOND for days in (0, 5) for i in range(10)]
    lines = [flush({"main": 1500}, start, version=version) for start in starts for version in (1, 2)]
    feed(store.path, [*lines, flush({"main": 9}, MONDAY + 6 * DAY, SECOND // 100, version=2)])
    diff = store.json("--base-label", "version=1", "--label", "version=2")
    assert diff["verdict"] == "no-change" and diff["runs_new"] >= 10
    assert diff["total_new"] == pytest.approx(100, rel=0.001)


def test_the_heap_in_use_is_averaged_and_not_summed(plateau):
    store, heap = Store(plateau), DATA / "gperftools.heap"
    lengths = [(1 + i % 3 + i // 4) * SECOND for i in range(8)]
    lines = [flush(heap, MONDAY + i * HOUR, length) for i, length in enumerate(lengths)]
    feed(store.path, [*lines, flush({"main": 1}, MONDAY + 1)])

    def once(metric):
        return json.loads(run(plateau, "top", "--json", "--metric", metric, heap).stdout)["total"]

    for metric, times in {"inuse_space": 1, "inuse_objects": 1, "alloc_space": 8}.items():
        assert json.loads(store.into(["top", "--json", "--metric", metric]))["total"] == times * once(metric) > 0
    chart = store.json("--chart", "--metric", "inuse_space", "--step", "4h")
    assert [period["rate"] for period in chart["periods"]] == pytest.approx([once("inuse_space")] * 2)
    diff = store.json("--since", "2025-03-10T04:00", "--diff", "--metric", "inuse_space")
    assert [diff["total_base"], diff["total_new"]] == pytest.approx([once("inuse_space")] * 2)


def test_flushes_of_another_mode_do_not_dilute_a_rate(plateau):
    """One agent profiles the heap from the third hour, and three others the CPU in the last four."""
    store, heap = Store(plateau), DATA / "gperftools.heap"
    lines = [flush(heap, MONDAY + hour * HOUR, SECOND) for hour in range(2, 10)]
    lines += [flush({"main": 100}, MONDAY + hour * HOUR, SECOND) for hour in [0, *[6, 7, 8, 9] * 3]]
    feed(store.path, lines)
    allocated = json.loads(run(plateau, "top", "--json", "--metric", "alloc_space", heap).stdout)["total"]
    for metric, rate, hours in ("alloc_space", allocated, 8), ("samples", 100, 5):
        for filters in [], ["--ignore", "^nothing$"]:
            chart = store.json("--chart", "--metric", metric, "--step", "1h", *filters)
            assert [period["rate"] for period in chart["periods"]] == pytest.approx([rate] * hours, rel=1e-5)
        diff = store.json("--base-since", "2025-03-10", "--since", "2025-03-10T06:00", "--metric", metric)
        assert [diff["total_base"], diff["total_new"]] == pytest.approx([rate] * 2, rel=1e-5)
