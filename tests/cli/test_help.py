"""Help, the manual pages and suggestions. Each test covers whatever is in the table of commands."""

import re
import shlex
from pathlib import Path

import pytest
from harness import ROOT, need, run, together

pytestmark = together


@pytest.fixture(scope="module")
def helps(plateau):
    """Each command's help, by its name."""
    names = re.findall(r"^  (\w+)  +\S", run(plateau, "--help").stdout, re.MULTILINE)
    assert {"record", "top", "agent", "doctor"} <= set(names)
    return {name: run(plateau, name, "--help").stdout for name in names}


def options_in(help_text):
    """The name and the argument of each."""
    return re.findall(r"^  (?:-\w,|   ) (--[\w-]+) (\S*)", help_text, re.MULTILINE)


def offered(plateau, *words):
    return [line.split("\t")[0] for line in run(plateau, "--complete", *words).stdout.splitlines()[1:]]


def uses_of_plateau(line):
    """The arguments of each plateau in a line for the shell."""
    for part in re.split(r" (?:\||&&|;) ", line):
        words = shlex.split(part, comments=True)
        if "plateau" in words:
            yield words[words.index("plateau") + 1 :]


def test_version(plateau):
    version = re.search(r"^  version: '(.*)'", (ROOT / "meson.build").read_text(), re.MULTILINE)[1]
    assert run(plateau, "--version").stdout == f"plateau {version}\n"


def test_every_example_parses(plateau, helps):
    for name, text in helps.items():
        examples = text.split("\nExamples:\n")[1]
        run("bash", "-n", input=examples)
        uses = [words for line in examples.splitlines() for words in uses_of_plateau(line)]
        assert any(words[0] == name for words in uses), name
        for command, *words in uses:
            # With --help, all is parsed and nothing is run.
            assert run(plateau, command, "--help", *words).stdout == helps[command]
    run(plateau, "top", "--help", "--sort", "size", status=2)
    run(plateau, "top", "--help", "--nope", status=2)


def test_manual_pages_are_clean_and_say_what_help_does(plateau, helps):
    for name in "", *helps:
        Path(f"plateau-{name}.1").write_text(run(plateau, "--manual", *name.split()).stdout)
    pages = sorted(Path().glob("*.1"))
    assert run(need("mandoc"), "-T", "lint", *pages, status=None).stdout == ""

    def shown(page):
        return " ".join(re.sub(".\b", "", run("mandoc", "-T", "ascii", "-O", "width=500", page).stdout).split())

    overview = shown("plateau-.1")
    for name, text in helps.items():
        assert f"plateau-{name}(1) {text.splitlines()[0].split(': ', 1)[1]}" in overview
        page = shown(f"plateau-{name}.1")
        for line in re.findall(r"^  (.*)", text, re.MULTILINE):
            assert " ".join(line.replace("  # ", " ").split()) in page


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("recrod", "record"),
        ("flamegraph", "flame"),
        ("TOP", "top"),
        ("help expalin", "explain"),
        ("version", "--version"),
        ("top --jsno", "--json"),
        ("top -json", "--json"),
        ("top a.plateau --srot=self", "--sort"),
        ("record -F 99 --engin3 perf true", "--engine"),
        ("record --engine ptrac true", "ptrace"),
        ("record -e page-fault true", "page-faults"),
        ("convert --to speedscop", "speedscope"),
        ("top --by lines", "line"),
        ("frobnicate", None),
        ("top --frobnicate", None),
        ("top --by " + "x" * 100, None),
    ],
)
def test_suggestions(plateau, words, meant):
    message = run(plateau, *words.split(), status=2).stderr
    assert re.findall(r"perhaps you meant ([\w-]+)", message) == ([meant] if meant else [])


def test_other_slips(plateau):
    assert "--json takes no value" in run(plateau, "top", "--json=1", status=2).stderr
    assert "unknown option -Z;" in run(plateau, "record", "-aZh", status=2).stderr
    assert "--sort needs a value" in run(plateau, "top", "--sort", status=2).stderr
    assert "`plateau record -- ./app`" in run(plateau, "./app", status=2).stderr


def test_every_option_and_choice_is_offered(plateau, helps):
    assert offered(plateau, "") == list(helps)
    for name, text in helps.items():
        assert offered(plateau, name, "--") == [option for option, _ in options_in(text)]
        for option, argument in options_in(text):
            if argument in ("MODE", "ENGINE", "FORMAT", "ORDER", "SUBJECT", "BASIS"):
                choices = offered(plateau, name, option, "")
                assert len(choices) > 1, f"{name} {option} has no choices in its table"
                described = re.search(rf"{option} {argument} .*", text)[0]
                assert [choice for choice in choices if choice not in described] == []


def test_record_and_agent_give_the_default_heap_interval_that_they_share(plateau):
    for command in "record", "agent":
        assert "allocations (default 65536)" in run(plateau, command, "--help").stdout
