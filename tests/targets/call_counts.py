"""Saves a profile of known calls, under Python 2 or 3: call_counts.py cProfile|profile FILE."""

import importlib
import sys


def spin():
    return sum(range(2000))


def descend(depth):
    return descend(depth - 1) if depth else spin()


def ping(left):
    return pong(left) if left else spin()


def pong(left):
    return spin() + ping(left - 1)


def main():
    for _ in range(30):
        spin()
    descend(4)
    ping(9)


profiler = importlib.import_module(sys.argv[1]).Profile()
profiler.runcall(main)
profiler.dump_stats(sys.argv[2])
