"""A thread in each state that has a label. It prints how long the nap took."""

import gc
import hashlib
import threading
import time


def work(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(range(5000))


def compete():
    work(0.15)


def release():
    hashlib.pbkdf2_hmac("sha256", b"", b"", 150_000)


def recover():
    try:
        raise ValueError
    except ValueError:
        work(0.1)


def collect(_junk):
    until = time.thread_time() + 0.1
    while time.thread_time() < until:
        gc.collect()


def nap():
    began = time.monotonic()
    time.sleep(0.2)  # LINE: nap
    return time.monotonic() - began


threads = [threading.Thread(target=compete) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
release()
recover()
collect([[] for _ in range(50_000)])
print(nap())
