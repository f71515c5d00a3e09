"""Works in one subinterpreter on the main thread, and then in another on a thread of its own."""

import threading

try:
    import _interpreters as interpreters
except ImportError:
    import _xxsubinterpreters as interpreters

SOURCE = """
import time
def {0}():
    until = time.thread_time() + 0.15
    while time.thread_time() < until:
        sum(range(5000))
{0}()
"""


def host(name):
    interpreter = interpreters.create()
    interpreters.run_string(interpreter, SOURCE.format(name))
    interpreters.destroy(interpreter)


def on_main():
    host("first")


def on_thread():
    host("second")


on_main()
thread = threading.Thread(target=on_thread)
thread.start()
thread.join()
