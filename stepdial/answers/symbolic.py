"""Math-Verify, in a process of its own: its time limit works only on a main thread, and SymPy can hang for good."""

import cmath
import faulthandler
import logging
import os
import signal
import threading
import time
import warnings
from functools import cache, lru_cache
from typing import Any

# Unlike multiprocessing, loky neither forks our threads nor imports the user's script again.
from loky import BrokenProcessPool, ProcessPoolExecutor

MOST_SECONDS = 4.0

_TURN = threading.Lock()


def equivalent(given: str, gold: str) -> bool:
    """Whether Math-Verify finds the two equal within MOST_SECONDS. Threads take turns, so a hang fails only its own."""
    with _TURN:
        return _ask(given, gold)


@lru_cache(maxsize=2**16)
def _ask(given: str, gold: str) -> bool:
    try:
        _worker().submit(int).result()
    except BrokenProcessPool:  # the last comparison ended it, or something else did
        _worker.cache_clear()
    worker = _worker()
    try:
        return worker.submit(_compare_or_exit, given, gold, MOST_SECONDS).result()
    except BrokenProcessPool:
        return False


@cache
def _worker() -> ProcessPoolExecutor:
    """Start the worker and have it compare once, so that a failure to start is an error and never a wrong answer."""
    worker = ProcessPoolExecutor(max_workers=1)
    worker.submit(_prepare, os.getpid()).result()
    return worker


# The rest runs in the worker.


def _prepare(parent: int) -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):  # These are for the parent. Windows has no SIGHUP.
        signal.signal(getattr(signal, name, signal.SIGINT), signal.SIG_IGN)
    logging.disable()
    warnings.simplefilter("ignore")
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    _compare(r"\frac{(x+1)^2}{\sqrt{4}}", "x")


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)


def _compare_or_exit(given: str, gold: str, seconds: float) -> bool:
    # This watchdog is a C thread, so it also ends one long operation on integers, which no signal handler could.
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        try:
            return _compare(given, gold)
        finally:
            faulthandler.cancel_dump_traceback_later()


def _compare(given: str, gold: str) -> bool:
    from math_verify import LatexExtractionConfig, LatexNormalizationConfig, parse, verify

    # Its list of units has single letters in it, and would make "2m" equal to 2.
    tidying = LatexNormalizationConfig(units=False, malformed_operators=True, nits=True)
    latex = [LatexExtractionConfig(boxed_match_priority=0, normalization_config=tidying)]
    ours, theirs = (
        parse(f"\\boxed{{{text}}}", latex, extraction_mode="first_match", parsing_timeout=None)
        for text in (given, gold)
    )
    return verify(theirs, ours, allow_set_relation_comp=True, timeout_seconds=None) and not _far_apart(ours, theirs)


def _far_apart(ours: list[Any], theirs: list[Any]) -> bool:
    """Whether both are tiny numbers that differ. Math-Verify's tolerance is absolute, so it takes them for the same."""
    try:
        first, second = (complex(parsed[0].doit().evalf(chop=False)) for parsed in (ours, theirs))
    except Exception:  # not a number, in any of SymPy's many ways to say so
        return False
    return 0 < abs(first) < 1e-4 and 0 < abs(second) < 1e-4 and not cmath.isclose(first, second, rel_tol=1e-5)
