"""Runs two editions of a function in turn, which differ only in their lines and take each other's memory."""

import marshal
import time


def edition(line):
    source = "def work():" + "\n" * (line - 1) + "    for _ in range(20_000): pass\n" + "    x = 0\n" * 20
    return marshal.dumps(compile(source, "plugin.py", "exec"))


def run(blob):
    names = {}
    exec(marshal.loads(blob), names)
    work = names.pop("work")
    until = time.thread_time() + 0.02
    while time.thread_time() < until:
        work()


def old():
    run(OLD)


def new():
    run(NEW)


OLD, NEW = edition(2), edition(24)
for _ in range(5):
    old()
    new()
