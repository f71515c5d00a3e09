"""Which cases a run takes, and which of them may run side by side. conftest.py passes the hooks on to pytest."""

import re
from collections import Counter, defaultdict

import pytest


def pytest_addoption(parser):
    parser.addoption("--brief", action="store_true", help="run each test that records only once for each engine")
    parser.addoption(
        "--spare", action="store_true", help="run only what --brief leaves uncovered, or needs the plain build"
    )
    parser.addoption("--part", choices=["together", "alone"], help="only tests that may run beside others, or the rest")


def params_of(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def engine_of(item):
    params = params_of(item)
    return next((params[name] for name in ("recorder", "any_recorder", "engine") if name in params), None)


def is_possible(item):
    """The signal engine can't do all that the others can, so tests ask for it. One compiler is enough there."""
    params = params_of(item)
    if "signal" not in (params.get("recorder"), params.get("any_recorder")):
        return True
    return item.get_closest_marker("also_signal") and params.get("build") != "clang"


def function_of(item):
    return item.path, item.originalname


def brief_cases(items):
    """Each test that records, once for each engine. The other cases differ in the target, which isn't sanitized; but
    for symbols, also in what we parse. A test that runs alone is about promptness, and gets one engine, in turns."""
    seen, by_test = set(), defaultdict(list)
    for item in items:
        if params_of(item).get("any_recorder") == "perf":
            continue  # The same engine comes again, without privileges.
        key = function_of(item), engine_of(item)
        if not engine_of(item) or key not in seen or (item.path.name, engine_of(item)) == ("test_symbols.py", "ptrace"):
            by_test[function_of(item)].append(item)
        seen.add(key)
    for turn, cases in enumerate(by_test.values()):
        if "at_any_moment" not in cases[0].name:
            yield from cases if part_of(cases[0]) == "together" else [cases[turn % len(cases)]]


def needs_plain_build(item):
    """Limits on memory do, and so does an engine's promptness."""
    is_about_memory = item.path.name == "test_format_limits.py" or "memory" in item.name
    return is_about_memory or (part_of(item) == "alone" and engine_of(item))


def traits_of(item):
    """Its engine, its compiler, and its variant: the rest of its name."""
    engine, compiler = engine_of(item), params_of(item).get("build")
    variant = tuple(word for word in re.split(r"[][-]", item.name) if word not in (engine, compiler))
    return {("engine", engine), ("compiler", compiler), ("variant", variant)}


def spare_cases(items):
    """With the brief ones, these run every test under each engine, with each compiler, and in each variant."""
    brief, by_test = set(brief_cases(items)), defaultdict(list)
    for item in items:
        by_test[function_of(item)].append(item)
    for cases in by_test.values():
        traits = {item: traits_of(item) for item in cases}
        runs = Counter(each for item in cases if item in brief and not needs_plain_build(item) for each in traits[item])
        while wanted := [item for item in cases if traits[item] - runs.keys()]:
            chosen = min(wanted, key=lambda item: sorted(runs[each] for each in traits[item]))
            runs.update(traits[chosen])
            yield chosen


def part_of(item):
    is_together = item.get_closest_marker("together") or item.path.name.startswith("test_format_")
    return "together" if is_together and not item.get_closest_marker("alone") else "alone"


def has_module_fixture(item):
    return any(each[-1].scope == "module" for each in item._fixtureinfo.name2fixturedefs.values())


@pytest.hookimpl(tryfirst=True)  # xdist reads the groups in this hook too.
def pytest_collection_modifyitems(config, items):
    items[:] = filter(is_possible, items)
    for option, cases in ("brief", brief_cases), ("spare", spare_cases):
        if config.getoption(option, None):
            chosen = set(cases(items))
            items[:] = [item for item in items if item in chosen]
    items[:] = [item for item in items if config.getoption("part", None) in (None, part_of(item))]
    if hasattr(config, "workerinput"):  # Each worker that got one of them would make the fixture again.
        for item in filter(has_module_fixture, items):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
