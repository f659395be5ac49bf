"""Lets steps in any process, and their tests, wait for one another."""

import time
from pathlib import Path

PATIENCE = 60


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("What the test waits for never happened.")
        time.sleep(0.005)


def signal(name):
    Path(f"{name}.signal").touch()


def was_signalled(name):
    return Path(f"{name}.signal").exists()


def wait_for(*names):
    wait_until(lambda: all(map(was_signalled, names)))


def count_call(name):
    """Gives how often it has been called with this name, from any process."""
    with Path(f"{name}.calls").open("a") as file:
        file.write(".")
        return file.tell()


def calls(name):
    path = Path(f"{name}.calls")
    return path.stat().st_size if path.exists() else 0


IN_A_CELL = """
import os, time
def signal(name): open(f"{name}.signal", "w").close()
def wait_for(name):
    while not was_signalled(name): time.sleep(0.005)
# os.path.exists would make the signal an input of the step.
def was_signalled(name): return os.access(f"{name}.signal", os.F_OK)
"""
