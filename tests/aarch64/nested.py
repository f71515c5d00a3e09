"""Computes for half a second, two calls deep."""

import time


def inner():
    total = 0
    for i in range(2000):
        total += i * i


def outer():
    while time.process_time() < 0.7:
        inner()


outer()
