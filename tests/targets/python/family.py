"""family.py PROGRAM...: has a shell run PROGRAM and another Python; then works in a fork, and in many short threads."""

import os
import subprocess
import sys
import threading
import time


def work(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(range(5000))


def in_grandchild():
    work(0.2)


def in_fork():
    work(0.2)


def in_thread():
    work(0.02)


if len(sys.argv) == 1:
    in_grandchild()
    sys.exit()
subprocess.run(["sh", "-c", f'"$@"; {sys.executable} {__file__}', "sh", *sys.argv[1:]], check=True)
if not os.fork():
    in_fork()
    os._exit(0)
os.wait()
for _ in range(10):
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
