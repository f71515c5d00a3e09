"""alternate.py SECONDS: stacks that change as fast as they can, and code objects that take each other's memory."""

import sys
import time


def x(_=None):
    return 1


def y(_=None):
    return 2


def p():
    return x() + sum(map(x, "."))


def q():
    return y() + any(map(y, "."))


def made_a(source):
    exec(compile(source, "a.py", "exec"), {})


def made_b(source):
    exec(compile(source, "b.py", "exec"), {})


def main(seconds):
    source = "def in_{0}():\n    for i in range(4000): pass\nin_{0}()"
    while time.process_time() < seconds:
        for _ in range(2000):
            p()
            q()
        made_a(source.format("a"))
        made_b(source.format("b"))


main(float(sys.argv[1]))
