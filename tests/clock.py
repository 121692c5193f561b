"""The clock that times calls in the tests' own process. It moves only when a scripted model says so."""

import threading

_thread = threading.local()


def now():
    return getattr(_thread, "seconds", 0.0)


def take(seconds):
    """Call this in the `respond` of a `Scripted` model, and that attempt takes so long with no wait."""
    _thread.seconds = now() + seconds
