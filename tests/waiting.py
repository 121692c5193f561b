"""Waiting for what another thread or process does, however quick or slow the machine is."""

import time


def eventually(look, seconds=30):
    """The first true value of `look()`, or its last one once the time is up."""
    deadline = time.monotonic() + seconds
    while not (seen := look()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return seen
