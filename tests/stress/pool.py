"""pool.py SECONDS: keeps a pool of processes busy from several threads, and checks what they return."""

import json
import multiprocessing
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor


def descend(depth, count):
    if depth:
        return descend(depth - 1, count)
    return sum(json.loads(zlib.decompress(zlib.compress(json.dumps([n * n for n in range(count)]).encode()))))


def feed(pool, until):
    while time.monotonic() < until:
        counts = range(1000, 20000, 1000)
        sums = pool.starmap(descend, [(count // 100, count) for count in counts])
        assert sums == [(count - 1) * count * (2 * count - 1) // 6 for count in counts]


if __name__ == "__main__":
    until = time.monotonic() + float(sys.argv[1])
    with multiprocessing.Pool(6, maxtasksperchild=20) as pool, ThreadPoolExecutor(3) as threads:
        list(threads.map(feed, [pool] * 3, [until] * 3))
    print("right")
