"""Cgroups that tests make, and remove again."""

import os
import signal
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import wait_until


def mount_of(kind, option):
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, place, its_kind, options, *_ = line.split()
        if its_kind == kind and option in options.split(","):
            return Path(place)
    pytest.skip(f"no {kind} file system is mounted with {option}")


def remove(cgroup):
    def is_removed():
        with suppress(OSError):
            for pid in (cgroup / "cgroup.procs").read_text().split():
                os.kill(int(pid), signal.SIGKILL)
            cgroup.rmdir()
        return not cgroup.exists()

    for child in cgroup.glob("*/"):
        if child.is_dir():
            remove(child)
    wait_until(is_removed, f"{cgroup} can be removed")


@contextmanager
def new_tree(mount):
    """A cgroup of our own, with two in it: `in`, to record, and `out`."""
    try:
        top = Path(tempfile.mkdtemp(prefix="plateau-test-", dir=mount))
    except OSError as error:
        pytest.skip(f"can't make a cgroup: {error}")
    try:
        top.chmod(0o755)
        (top / "in" / "nested").mkdir(parents=True)
        (top / "out").mkdir()
        yield top
    finally:
        remove(top)


def mount_with_cpu_quota():
    unified = mount_of("cgroup2", "rw")
    return unified if "cpu" in (unified / "cgroup.subtree_control").read_text().split() else mount_of("cgroup", "cpu")
