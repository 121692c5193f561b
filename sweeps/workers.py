"""Running model calls in parallel threads, so that neither an error nor Ctrl-C drops a reply that is on its way."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import TypeVar

from stepdial.models.model import Model

Job = TypeVar("Job")
Done = TypeVar("Done")
TICK_SECONDS = 0.2


def run_all(
    work: Callable[[Job], Done], jobs: Sequence[Job], model: Model, tick: Callable[[], None] = lambda: None
) -> list[Done]:
    """The results in the jobs' order. `tick` runs in the calling thread while it waits.

    After an error or Ctrl-C no new job starts, and the calls in flight are awaited, as they are paid for. The threads
    are daemons, unlike an executor's, so that a second Ctrl-C can leave at once.
    """
    results: dict[int, Done] = {}
    errors: list[BaseException] = []
    waiting = iter(enumerate(jobs))
    taking = threading.Lock()

    def serve(finished: threading.Event) -> None:
        try:
            while not errors:
                with taking:
                    taken = next(waiting, None)
                if taken is None:
                    break
                results[taken[0]] = work(taken[1])
        except BaseException as error:
            errors.append(error)
        finally:
            finished.set()

    started: list[threading.Event] = []
    try:
        for _ in range(min(model.concurrency, len(jobs))):
            finished = threading.Event()
            threading.Thread(target=copy_context().run, args=(serve, finished), daemon=True).start()
            started.append(finished)
        for finished in started:
            while not finished.wait(TICK_SECONDS):
                tick()
    except BaseException as error:
        errors.append(error)
        model.abort()
        for finished in started:
            finished.wait()
        raise
    if errors:
        raise errors[0]
    return [results[place] for place in range(len(jobs))]
