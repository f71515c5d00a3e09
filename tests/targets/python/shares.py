"""shares.py SECONDS [wait]: three kinds of work, and the CPU time of each. With "wait", it needs a line of input."""

import hashlib
import json
import sys
import time

DATA = b"x" * 400_000


def spin(count):
    total = 0
    for i in range(count):
        total += i * i % 7  # LINE: spin
    return total


class Grid:
    def relax(self):
        def step():
            return spin(30_000)  # LINE: step

        return step()


def größe(number):
    return spin(1000) + number


def order():
    return sorted(range(12), key=größe)


def digest():
    return hashlib.sha512(DATA).digest()  # LINE: digest


def main(seconds):
    work = {"Grid.relax": Grid().relax, "order": order, "digest": digest}
    spent = dict.fromkeys(work, 0.0)
    print("ready", flush=True)
    if len(sys.argv) > 2:
        input()
    while sum(spent.values()) < seconds:
        for name, function in work.items():
            began = time.thread_time()
            function()
            spent[name] += time.thread_time() - began
    print(json.dumps(spent))


if __name__ == "__main__":
    main(float(sys.argv[1]))
