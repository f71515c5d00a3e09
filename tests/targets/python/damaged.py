"""Runs a function whose code object has a wild pointer for its file's name."""

import ctypes
import time


def spin():
    while time.process_time() < 0.4:
        sum(range(5000))


code = spin.__code__
words = (ctypes.c_uint64 * 24).from_address(id(code))
at = list(words).index(id(code.co_filename))
sound, words[at] = words[at], 1 << 60
spin()
words[at] = sound
