"""The one thread that owns the model. Callers hand it jobs and wait."""

import atexit
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from stepdial.errors import ModelError, StepdialError
from stepdial.models.activity import TokensDone
from stepdial.models.embedded.job import Generation, Job
from stepdial.models.embedded.speed import TYPICAL_BATCH, TYPICAL_REPLY_TOKENS, Speed
from stepdial.models.failures import Aborted

_SECONDS_TO_STOP = 10
_STOPPED = "The call was stopped before its reply was finished."


class Batcher(Protocol):
    def advance(self, jobs: list[Job]) -> None:
        """Do some work on the unfinished jobs, given oldest first."""

    def measure(self) -> Speed: ...

    def reset(self) -> None:
        """Drop all work under way."""


class Scheduler:
    def __init__(self, load: Callable[[Callable[[], None]], Batcher]) -> None:
        self._load = load
        self._changed = threading.Condition()
        self._jobs: list[Job] = []
        self._measurements: list[Future[Speed]] = []
        self._interrupted = self.is_loading = False
        self._thread: threading.Thread | None = None
        # Of the jobs that have ended: how many they are, and their tokens.
        self._ended = self._read = self._written = 0

    @property
    def tokens_done(self) -> TokensDone:
        with self._changed:
            self._drop_ended()
            # The shortest replies end first, so their mean counts only as more of them do.
            usual = (self._written + TYPICAL_BATCH * TYPICAL_REPLY_TOKENS) / (self._ended + TYPICAL_BATCH)
            return TokensDone(
                self._read + sum(job.read for job in self._jobs),
                self._written + sum(len(job.written) for job in self._jobs),
                sum(job.share_done(usual) for job in self._jobs),
            )

    def run(self, job: Job, *, unless: Callable[[], bool] = lambda: False) -> Generation:
        """The job's reply. `unless` tells of an abort that came while the job was being prepared."""
        with self._changed:
            if unless():
                raise Aborted(_STOPPED)
            self._jobs.append(job)
            self._wake()
        return _wait(job.reply)

    def measure(self) -> Speed:
        speed: Future[Speed] = Future()
        with self._changed:
            self._measurements.append(speed)
            self._wake()
        return _wait(speed)

    def abort(self) -> None:
        with self._changed:
            self._interrupted = True
            self._fail_all(lambda: Aborted(_STOPPED))
            self._changed.notify_all()

    def close(self) -> None:
        """Abort, and free the model. A later job loads it again."""
        with self._changed:
            thread, self._thread = self._thread, None
            self.abort()
        atexit.unregister(self.close)
        if thread is not None:
            thread.join(_SECONDS_TO_STOP)

    def _wake(self) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._serve, name="stepdial-model", daemon=True)
            self._thread.start()
            # Python crashes on exit if a thread is still inside torch.
            atexit.register(self.close)
        self._changed.notify_all()

    def _serve(self) -> None:
        this_thread = threading.current_thread()

        def is_closed() -> bool:
            return self._thread is not this_thread

        def check() -> None:
            if self._interrupted or is_closed():
                raise Aborted

        batcher: Batcher | None = None
        while True:
            with self._changed:
                self._drop_ended()
                self._measurements = [speed for speed in self._measurements if not speed.done()]
                self._changed.wait_for(lambda: self._jobs or self._measurements or is_closed())
                if is_closed():
                    return
                jobs, measurements, self._interrupted = self._jobs.copy(), self._measurements.copy(), False
            try:
                batcher = batcher or self._loaded(check)
                if measurements:
                    with suppress(InvalidStateError):
                        measurements[0].set_result(batcher.measure())
                else:
                    batcher.advance(jobs)
            except Aborted:
                if batcher is not None:
                    batcher.reset()
            except BaseException as error:
                with self._changed:
                    if not is_closed():  # Otherwise the jobs belong to a newer thread.
                        self._fail_all(partial(_explain, error))
                if batcher is not None:
                    batcher.reset()

    def _loaded(self, check: Callable[[], None]) -> Batcher:
        self.is_loading = True
        try:
            return self._load(check)
        finally:
            self.is_loading = False

    def _drop_ended(self) -> None:
        for job in [job for job in self._jobs if job.done]:
            self._jobs.remove(job)
            self._ended += 1
            self._read += job.read
            self._written += len(job.written)

    def _fail_all(self, error: Callable[[], BaseException]) -> None:
        futures: list[Future[Any]] = [*(job.reply for job in self._jobs), *self._measurements]
        for future in futures:
            with suppress(InvalidStateError):
                future.set_exception(error())


def _wait(future: Future[Any]) -> Any:
    try:
        return future.result()
    finally:
        future.cancel()  # If Ctrl-C ended the wait, nobody wants the rest of this reply.


def _explain(error: BaseException) -> BaseException:
    if isinstance(error, StepdialError):
        return error
    explained = ModelError(f"The in-process model failed: {type(error).__name__}: {error}")
    explained.__cause__ = error
    return explained
