"""Which cases a run takes, and which of them may run side by side. conftest.py passes the hooks on to pytest."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--brief", action="store_true", help="run each test that records only once for each engine")
    parser.addoption("--spare", action="store_true", help="leave out the slow cases that --brief covers")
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


def first_for_each_engine(items):
    """The other cases differ in the target, which isn't sanitized; but for symbols, also in what we parse."""
    seen = set()
    for item in items:
        if params_of(item).get("any_recorder") == "perf":
            continue  # The same engine comes again, without privileges.
        key = (item.path, item.originalname, engine_of(item))
        if not engine_of(item) or key not in seen or (item.path.name, engine_of(item)) == ("test_symbols.py", "ptrace"):
            yield item
        seen.add(key)


def may_be_spared(item):
    """Limits on memory need the plain build, and so may promptness, unless a gcc build has a twin from clang."""
    if item.path.name == "test_format_limits.py" or "memory" in item.name:
        return False
    if part_of(item) == "together" or item.path.name.startswith(
        ("test_runtime_", "test_flame", "test_svg", "test_tui")
    ):
        return True
    return engine_of(item) not in (None, "signal") and params_of(item).get("build") == "gcc"


def part_of(item):
    is_together = item.get_closest_marker("together") or item.path.name.startswith("test_format_")
    return "together" if is_together and not item.get_closest_marker("alone") else "alone"


def has_module_fixture(item):
    return any(each[-1].scope == "module" for each in item._fixtureinfo.name2fixturedefs.values())


@pytest.hookimpl(tryfirst=True)  # xdist reads the groups in this hook too.
def pytest_collection_modifyitems(config, items):
    items[:] = filter(is_possible, items)
    brief = [item for item in first_for_each_engine(items) if "at_any_moment" not in item.name]
    if config.getoption("brief", None):
        items[:] = brief
    if config.getoption("spare", None):
        covered = set(filter(may_be_spared, brief))
        items[:] = [item for item in items if item not in covered]
    items[:] = [item for item in items if config.getoption("part", None) in (None, part_of(item))]
    if hasattr(config, "workerinput"):  # Each worker that got one of them would make the fixture again.
        for item in filter(has_module_fixture, items):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
