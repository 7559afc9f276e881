"""Waiting for conditions, with deadlines that hold on a loaded machine."""

import time
from typing import Callable, TypeVar

T = TypeVar("T")


def wait_until(condition: Callable[[], T], what: str = "", timeout: float = 120, every: float = 0) -> T:
    """Returns the condition's first true value. An AssertionError in it counts as "not yet".

    A look that starts kubectl costs as much as twenty requests, so give it some seconds in `every`.
    """
    deadline = time.monotonic() + timeout
    pause = 0.01
    while True:
        try:
            last = condition()
            if last:
                return last
        except AssertionError as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or condition}; last saw {last!r}")
        time.sleep(every or pause)
        pause = min(pause * 1.5, 0.5)


def holds_for(condition: Callable[[], object], seconds: float, what: str = "") -> None:
    """Fails if the condition is false at any look within that time: for showing that nothing happens."""
    deadline = time.monotonic() + seconds
    while True:
        assert condition(), f"no longer true: {what or condition}"
        if time.monotonic() > deadline:
            return
        time.sleep(min(seconds / 10, 0.5))
