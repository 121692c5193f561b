"""Running model calls in parallel threads, so that neither an error nor Ctrl-C drops a reply that is on its way."""

import threading
import time
from collections.abc import Callable, Iterable
from contextvars import copy_context
from itertools import islice
from typing import TypeVar

from stepdial.models.model import Model

Job = TypeVar("Job")
Done = TypeVar("Done")
TICK_SECONDS = 0.2


def run_all(
    work: Callable[[Job], Done], jobs: Iterable[Job], model: Model, tick: Callable[[], None] = lambda: None
) -> list[Done]:
    """The results in the jobs' order. `tick` runs in the calling thread while it waits.

    `jobs` is read as threads fall free, by one at a time, so the first calls go out before the last job is made.

    After an error or Ctrl-C no new job starts, and the calls in flight are awaited, as they are paid for. The threads
    are daemons, unlike an executor's, so that a second Ctrl-C can leave at once.
    """
    results: dict[int, Done] = {}
    errors: list[BaseException] = []
    waiting = enumerate(jobs)
    first_jobs = list(islice(waiting, model.concurrency))
    taking = threading.Lock()

    def serve(taken: tuple[int, Job] | None, finished: threading.Event) -> None:
        try:
            while taken and not errors:
                results[taken[0]] = work(taken[1])
                with taking:
                    taken = None if errors else next(waiting, None)
        except BaseException as error:
            errors.append(error)
        finally:
            finished.set()

    started: list[threading.Event] = []
    try:
        for taken in first_jobs:
            finished = threading.Event()
            threading.Thread(target=copy_context().run, args=(serve, taken, finished), daemon=True).start()
            started.append(finished)
        next_tick = time.monotonic() + TICK_SECONDS
        for finished in started:
            while not finished.wait(next_tick - time.monotonic()):
                tick()
                next_tick = time.monotonic() + TICK_SECONDS
    except BaseException as error:
        errors.append(error)
        model.abort()
        for finished in started:
            finished.wait()
        raise
    if errors:
        raise errors[0]
    return [results[place] for place in range(len(results))]
