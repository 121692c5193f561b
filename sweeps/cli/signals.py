"""Ending a run on Ctrl-C, and in the same way on the signals that CI, containers and closing terminals send."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import typer

from sweeps.cli.console import note

# `timeout` and a closing terminal each send their signal twice, which must not count as a second Ctrl-C.
ECHO_SECONDS = 1.0
_RESUME = "Interrupted. Every reply so far is stored: run the same command to go on."


@contextmanager
def resumable(message: str = _RESUME) -> Iterator[None]:
    """Turn a signal into `message` and an exit, whose status is a shell's: 128 and the number of the signal."""
    received: int = signal.SIGINT
    quiet_until = 0.0

    def interrupt(number: int, _frame: object) -> None:
        nonlocal received, quiet_until
        if time.monotonic() >= quiet_until:
            received, quiet_until = number, time.monotonic() + ECHO_SECONDS
            raise KeyboardInterrupt

    with ExitStack() as restoring:
        try:
            for number in _fatal_signals():
                restoring.callback(signal.signal, number, signal.signal(number, interrupt))
            yield
        except KeyboardInterrupt:
            note(message, "yellow")
            raise typer.Exit(128 + received) from None


def _fatal_signals() -> list[int]:
    """The signals that would kill the process. SIGHUP is none under `nohup`, and Windows lacks it."""
    if threading.current_thread() is not threading.main_thread():
        return []
    known = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    return [number for number in known if signal.getsignal(number) is signal.SIG_DFL]
