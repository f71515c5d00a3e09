import ctypes
import os
import shutil
import signal
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")
from harness import ROOT, Recorder, Workshop, run  # noqa: E402


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"


def pytest_addoption(parser):
    parser.addoption("--brief", action="store_true", help="run each test that records only once for each engine")
    parser.addoption("--spare", action="store_true", help="leave out the gcc builds that --brief covers")


def pytest_configure(config):
    config.addinivalue_line("markers", "also_signal: `recorder` and `any_recorder` include the signal engine")


def engine_of(item):
    params = item.callspec.params if hasattr(item, "callspec") else {}
    return next((params[name] for name in ("recorder", "any_recorder", "engine") if name in params), None)


def first_for_each_engine(items):
    """The other cases differ in the target, which isn't sanitized; but for symbols, also in what we parse."""
    seen = set()
    for item in items:
        if engine_of(item) == "perf" and "any_recorder" in item.callspec.params:
            continue  # The same engine comes again, without privileges.
        key = (item.path, item.originalname, engine_of(item))
        if not engine_of(item) or key not in seen or (item.path.name, engine_of(item)) == ("test_symbols.py", "ptrace"):
            yield item
        seen.add(key)


def pytest_collection_modifyitems(config, items):
    """The signal engine can't do all that the others can, so tests ask for it. One compiler is enough there."""

    def is_wanted(item):
        params = item.callspec.params if hasattr(item, "callspec") else {}
        if "signal" not in (params.get("recorder"), params.get("any_recorder")):
            return True
        return item.get_closest_marker("also_signal") and params.get("build") != "clang"

    items[:] = filter(is_wanted, items)
    brief = [item for item in first_for_each_engine(items) if "at_any_moment" not in item.name]
    if config.getoption("brief"):
        items[:] = brief
    if config.getoption("spare"):  # Their twins from clang remain.
        covered = {
            item
            for item in brief
            if engine_of(item) not in (None, "signal") and item.callspec.params.get("build") == "gcc"
        }
        items[:] = [item for item in items if item not in covered]


@pytest.fixture(scope="session", autouse=True)
def usual_signals():
    """A shell leaves SIGINT ignored in a background job, and make leaves glibc's own two signals so."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rt_sigaction = {"x86_64": 13, "aarch64": 134}[os.uname().machine]
    for number in 32, 33:  # libc refuses to touch these.
        action, default = (ctypes.c_ulong * 4)(), (ctypes.c_ulong * 4)()
        ctypes.CDLL(None).syscall(rt_sigaction, number, None, action, 8)
        if action[0] == signal.SIG_IGN:
            ctypes.CDLL(None).syscall(rt_sigaction, number, default, None, 8)


@pytest.fixture(scope="session")
def workshop():
    """pytest's own temporary folders are closed to other users, and some tests run as one."""
    os.umask(0o022)
    os.environ.pop("DEBUGINFOD_URLS", None)
    with tempfile.TemporaryDirectory(prefix="plateau-tests-") as folder:
        os.chmod(folder, 0o755)
        os.environ.setdefault("GOCACHE", str(ROOT / "build" / "go-cache"))
        os.environ["XDG_CACHE_HOME"] = folder
        yield Workshop(Path(folder))


@pytest.fixture(scope="session")
def plateau(workshop):
    built = Path(os.environ.get("PLATEAU", ROOT / "build" / "plateau"))
    shutil.copy(built.with_name("libplateau-preload.so"), workshop.folder)
    return Path(shutil.copy(built, workshop.folder / "plateau"))


@pytest.fixture(scope="session")
def confine(workshop):
    return workshop.build("cc", "confine.c")


@pytest.fixture(scope="session")
def cpu_of(workshop):
    return workshop.build("cc", "cpu_of.c")


@pytest.fixture(scope="session")
def perf_refusal(plateau, workshop):
    """Why the perf engine can't be used here, if it can't."""
    done = run(plateau, "record", "--engine", "perf", "-o", workshop.folder / "probe", "--", "true", status=None)
    return done.stderr if "perf_event_open" in done.stderr else None


@pytest.fixture(autouse=True)
def folder(workshop, monkeypatch):
    """The current folder: empty, and open to every user."""
    with tempfile.TemporaryDirectory(dir=workshop.folder) as path:
        os.chmod(path, 0o777)
        monkeypatch.chdir(path)
        yield Path(path)


@pytest.fixture
def ptrace_recorder(plateau, confine, folder):
    """As in a default container: an ordinary user, to whom perf_event_open is refused."""
    return Recorder(plateau, confine, "ptrace", ("user", "perf_event_open"), folder / "out.plateau")


@pytest.fixture
def signal_recorder(ptrace_recorder):
    """As in a strict sandbox, which also refuses every way to look into another process."""
    return replace(
        ptrace_recorder, engine="signal", restrictions=(*ptrace_recorder.restrictions, "ptrace", "process_vm_readv")
    )


@pytest.fixture
def perf_recorder(ptrace_recorder, perf_refusal):
    """With whatever privileges the tests have."""
    if perf_refusal:
        pytest.skip(perf_refusal)
    return replace(ptrace_recorder, engine="perf", restrictions=())


@pytest.fixture
def unprivileged_perf_recorder(perf_recorder):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("kernel.perf_event_paranoid closes perf events to ordinary users")
    return replace(perf_recorder, restrictions=("user",))


@pytest.fixture(params=["perf", "ptrace", "signal"])
def recorder(request):
    return request.getfixturevalue(f"{request.param}_recorder")


@pytest.fixture(params=["perf", "unprivileged_perf", "ptrace", "signal"])
def any_recorder(request):
    return request.getfixturevalue(f"{request.param}_recorder")


@pytest.fixture(params=["gcc", "clang"])
def build(request, workshop):
    return partial(workshop.build, request.param)


@pytest.fixture
def build_once(workshop):
    """For tests in which the compiler plays no part."""
    return partial(workshop.build, "cc")
