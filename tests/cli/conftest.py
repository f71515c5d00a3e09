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
from harness import PLATEAU, Recorder, Workshop, need, run  # noqa: E402
from selection import pytest_addoption, pytest_collection_modifyitems  # noqa: E402, F401


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"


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
    """pytest's own temporary folders are closed to other users, and some tests run as one. Each worker has a folder to
    itself; only built targets are shared."""
    os.umask(0o022)
    os.environ.pop("DEBUGINFOD_URLS", None)
    with tempfile.TemporaryDirectory(prefix="plateau-tests-") as folder:
        os.chmod(folder, 0o755)
        if shutil.which("go"):  # Its cache would move with the next line.
            os.environ["GOCACHE"] = run("go", "env", "GOCACHE").stdout.strip()
        os.environ["XDG_CACHE_HOME"] = os.environ["XDG_STATE_HOME"] = folder
        yield Workshop(Path(folder), os.environ.get("PLATEAU_TEST_TARGETS"))


@pytest.fixture(scope="session")
def plateau(workshop):
    for library in PLATEAU.parent.glob("libplateau-*.so"):
        shutil.copy(library, workshop.folder)
    return Path(shutil.copy(PLATEAU, workshop.folder / "plateau"))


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


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    quiet = [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    for flag in ["--headless", "--window-size=1000,700", *quiet, *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    driver = webdriver.Chrome(service=Service(need("chromedriver")), options=options)
    yield driver
    driver.quit()
