"""Continuous batching behind shared prefixes: which jobs go into each forward pass."""

from collections.abc import Callable
from typing import Any

import torch

from stepdial.models.embedded.arithmetic import Arithmetic
from stepdial.models.embedded.job import Job
from stepdial.models.embedded.pages import PAGE, Pages, pages_for
from stepdial.models.embedded.passes import Passes, Sequence
from stepdial.models.embedded.prefixes import Prefixes
from stepdial.models.embedded.speed import (
    TYPICAL_BATCH,
    TYPICAL_OWN_TOKENS,
    TYPICAL_PREFIX_TOKENS,
    Speed,
    typical_seconds,
)

_SHARE_FOR_PREFIXES = 0.64
# A job is let in only while this share of the pages is in use, which leaves room for replies to grow.
_ADMIT_BELOW = 0.85


class SharedPrefixBatcher:
    def __init__(
        self, model: Any, arithmetic: Arithmetic, window: int, cache_bytes: int, check: Callable[[], None]
    ) -> None:
        self._passes = Passes(model, arithmetic, check)
        self._window = window
        shape, prefix_bytes = self._passes.shape, int(cache_bytes * _SHARE_FOR_PREFIXES)
        self._prefixes = Prefixes(shape, self._passes.dtype, prefix_bytes)
        self._page_limit = (cache_bytes - prefix_bytes) // (PAGE * shape.numbers_per_token * shape.dtype.itemsize)
        # Up to `_cheap_rows`, a pass takes as long as fetching the weights does, so spare rows check guessed tokens.
        self._max_jobs, self._cheap_rows = (36, 4) if arithmetic.device == "cpu" else (64, 32)
        self._live: dict[Job, Sequence] = {}

    def reset(self) -> None:
        self._live.clear()
        self._passes.pages = Pages(self._passes.shape)

    @torch.inference_mode()
    def advance(self, jobs: list[Job]) -> None:
        self._retire()
        continuing = self._continuing()
        starting = self._admit([job for job in jobs if job not in self._live and not job.done], len(continuing))
        if not starting:
            self._add_guesses(continuing)
        if not continuing and not starting:
            return
        logits = self._passes.run(
            [(self._live[job], tokens) for job, tokens in continuing.items()],
            [(self._live[job], job.question) for job in starting],
        )
        likeliest = logits.argmax(-1).tolist()
        first = 0
        for job, tokens in continuing.items():
            for row, token in enumerate(tokens, first):
                if job.done or token != job.written[-1]:  # The guess was wrong, so the rows after it are void.
                    break
                self._live[job].length += 1
                job.write(job.choose(logits[row], likeliest[row]))
            first += len(tokens)
        for row, job in enumerate(starting, first):
            self._live[job].length = len(job.question)
            job.write(job.choose(logits[row], likeliest[row]))
        self._retire()

    def _retire(self) -> None:
        for job in [job for job in self._live if job.done]:
            self._passes.pages.give_back(self._live.pop(job).pages)

    def _pages_in_use(self) -> int:
        return sum(len(sequence.pages) for sequence in self._live.values())

    def _continuing(self) -> dict[Job, list[int]]:
        """When pages run out, jobs that need one wait. The oldest never waits, so that some job always ends."""
        spare = self._page_limit - self._pages_in_use()
        continuing: dict[Job, list[int]] = {}
        for job, sequence in self._live.items():
            needed = max(0, pages_for(sequence.length + 1) - len(sequence.pages))
            if not needed or needed <= spare or not continuing:
                spare -= needed
                continuing[job] = job.written[-1:]
        return continuing

    def _add_guesses(self, continuing: dict[Job, list[int]]) -> None:
        spare = self._cheap_rows - len(continuing)
        for left, (job, tokens) in zip(range(len(continuing), 0, -1), continuing.items(), strict=True):
            guessed = job.guess(min(-(-spare // left), 8))
            tokens += guessed
            spare -= len(guessed)

    def _admit(self, waiting: list[Job], rows: int) -> list[Job]:
        admitted: list[Job] = []
        pages = self._pages_in_use()
        for job in waiting:
            pages += pages_for(len(job.question) + 1)
            rows += len(job.question)
            if self._live and (len(self._live) >= self._max_jobs or pages > _ADMIT_BELOW * self._page_limit):
                break
            if admitted and rows > self._passes.tokens_per_pass:
                break
            if not self._prefixes.make_room(job.prefix, {live.prefix for live in self._live}):
                break
            self._live[job] = Sequence(self._prefix_of(job))
            admitted.append(job)
        return admitted

    def _prefix_of(self, job: Job) -> torch.Tensor | None:
        if not job.prefix:
            return None
        cache = self._prefixes.get(job.prefix)
        if cache is None:
            cache = self._prefixes.blank(len(job.prefix))
            self._passes.read_prefix(job.prefix, cache)
            self._prefixes.add(job.prefix, cache)
        else:
            job.reused_tokens = len(job.prefix)
        return cache

    @torch.inference_mode()
    def measure(self) -> Speed:
        """Times real passes over a made-up history, since reading a real one would take longer than the timing."""
        passes = self._passes
        prefix = tuple(index % 100 for index in range(min(TYPICAL_PREFIX_TOKENS, self._window // 2)))
        self._prefixes.make_room(prefix, {job.prefix for job in self._live})
        cache = self._prefixes.blank(len(prefix)).zero_()
        own = min(TYPICAL_OWN_TOKENS, self._window // 4)
        feeds = [(Sequence(cache, own), [token]) for token in range(TYPICAL_BATCH)]
        chunk = min(passes.tokens_per_pass, len(prefix))

        def write() -> None:
            passes.run(feeds, []).argmax(-1).tolist()

        def read() -> None:
            passes.read_prefix(prefix, cache, start=len(prefix) - chunk)
            cache[-1, 0, 0, -1, 0].item()  # Waits for a GPU to finish.

        write()
        writing, reading = typical_seconds(write, within=3), typical_seconds(read, within=4)
        for sequence, _ in feeds:
            passes.pages.give_back(sequence.pages)
        return Speed(chunk / reading, len(feeds) / writing)
