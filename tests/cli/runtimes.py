"""The versions of Python, Java and Node that tests record."""

import os
from functools import cache
from pathlib import Path

import pytest
from harness import ROOT, run


def versions(*oldest_first):
    """All of them under `make test-runtimes`, and otherwise the oldest and the newest."""
    return list(oldest_first) if os.environ.get("EVERY_RUNTIME") else [oldest_first[0], oldest_first[-1]]


@cache
def runtime(*packages):
    """The folder that holds these conda-forge packages, as in runtime("python=3.9") / "bin" / "python"."""
    done = run(ROOT / "scripts" / "runtime", *packages, status=None)
    if done.returncode:
        pytest.skip(done.stderr.strip())
    return Path(done.stdout.strip())
