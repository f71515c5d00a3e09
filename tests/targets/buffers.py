"""Buffers that come from malloc, for heap mode."""

import threading


def passing() -> None:
    bytearray(100_000)


def staying() -> bytearray:
    return bytearray(50_000)  # LINE: staying


def work() -> None:
    for _ in range(300):
        passing()
        kept.append(staying())


kept: list[bytearray] = []
worker = threading.Thread(target=work)
worker.start()
work()
worker.join()
