"""novelties.py CHAINS: runs chains of 100 functions that no process has had before; with 0, until its input ends.

Each function is named after its chain. A thread sleeps all the while in `asleep`.
"""

import _thread
import os
import select
import sys
import time


def asleep():
    time.sleep(3600)


def run_chain(chain):
    source = f"def f{chain}_0():\n    until = clock() + 0.003\n    while clock() < until: pass\n"
    source += "".join(f"def f{chain}_{i}(): f{chain}_{i - 1}()\n" for i in range(1, 100))
    exec(source + f"f{chain}_99()", {"clock": time.thread_time})


_thread.start_new_thread(asleep, ())
done, wanted = 0, int(sys.argv[1])
while done < wanted if wanted else not select.select([0], [], [], 0)[0]:
    done += 1
    run_chain(f"{os.getpid()}x{done}")
    if not wanted:
        os.write(1, b".")
