"""Continuous batching behind shared prefixes: which jobs go into each forward pass."""

from collections.abc import Callable
from typing import Any

import torch

from stepdial.models.embedded.arithmetic import Arithmetic
from stepdial.models.embedded.budget import CacheBudget
from stepdial.models.embedded.job import Job
from stepdial.models.embedded.pages import pages_for
from stepdial.models.embedded.passes import Passes, Sequence
from stepdial.models.embedded.prefixes import Prefix, Prefixes
from stepdial.models.embedded.speed import (
    TYPICAL_BATCH,
    TYPICAL_OWN_TOKENS,
    TYPICAL_PREFIX_TOKENS,
    Speed,
    typical_seconds,
)

_MAX_JOBS = 64
# A job is let in only if there would be pages for every reply to reach this length.
_SHORT_REPLY = 48
_MOST_GUESSED = 8


class SharedPrefixBatcher:
    def __init__(
        self, model: Any, arithmetic: Arithmetic, window: int, cache_bytes: int, check: Callable[[], None]
    ) -> None:
        self._passes = Passes(model, arithmetic, check)
        self._window = window
        self._prefixes = Prefixes(self._passes.shape, self._passes.dtype)
        self._budget = CacheBudget(cache_bytes, self._passes.shape, self._prefixes)
        self._passes.pages = self._budget.new_pages(window)
        # Up to `_cheap_rows`, a pass takes little more than it does for one, so spare rows check guessed tokens.
        self._cheap_rows = min(max(8192 // model.config.hidden_size, 4), 16) if arithmetic.device == "cpu" else 32
        self._live: dict[Job, Sequence] = {}

    def reset(self) -> None:
        self._live.clear()
        self._passes.pages = self._budget.new_pages(self._window)

    @torch.inference_mode()
    def advance(self, jobs: list[Job]) -> None:
        self._retire(jobs)
        continuing = self._continuing()
        starting = self._admit(self._free_to_start(jobs), len(continuing))
        if not starting:
            self._add_guesses(continuing)
        if not continuing and not starting:
            return
        feeds = continuing | {job: job.question for job in starting}
        self._budget.make_room(self._prefixes_in_use(), self._passes.pages, self._pages_after(feeds))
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
        self._retire(jobs)

    def _retire(self, jobs: list[Job]) -> None:
        for job in [job for job in self._live if job.done]:
            sequence = self._live.pop(job)
            if heir := self._heir_to(job, jobs):
                # The keys and values of the shared thinking stay where they are, and the rest are written over.
                sequence.length = len(heir.question) + len(heir.written) - 1
                self._live[heir] = sequence
            else:
                self._passes.pages.give_back(sequence.pages)

    def _heir_to(self, ended: Job, jobs: list[Job]) -> Job | None:
        """The waiting job that goes on from this one's thinking. Those that would write the same reply get it now."""
        if ended.trace is None or ended.reply.cancelled() or ended.reply.exception():
            return None
        waiting = [job for job in jobs if job.trace == ended.trace and not job.done and not job.written]
        # Larger budgets first, since a smaller one writes over the thinking that they need.
        for job in sorted(waiting, key=lambda job: (0, job.budget) if job.budget >= ended.budget else (1, -job.budget)):
            job.reused_tokens = len(job.prefix) + len(job.question)
            job.follow(ended)
            if not job.done:
                return job
        return None

    def _free_to_start(self, jobs: list[Job]) -> list[Job]:
        """One job for each trace. The others wait for its thinking."""
        taken, free = {job.trace for job in self._live}, []
        for job in jobs:
            if job not in self._live and not job.done and (job.trace is None or job.trace not in taken):
                taken.add(job.trace)
                free.append(job)
        return free

    def _prefixes_in_use(self) -> set[Prefix]:
        # Hashing a prefix walks all its tokens, so only one job behind each is asked.
        return set({id(sequence.prefix): job.prefix for job, sequence in self._live.items()}.values())

    def _pages_lacking(self, job: Job, tokens: int) -> int:
        sequence = self._live[job]
        return max(0, pages_for(sequence.length + tokens) - len(sequence.pages))

    def _pages_after(self, feeds: dict[Job, list[int]]) -> int:
        in_use = sum(len(sequence.pages) for sequence in self._live.values())
        return in_use + sum(self._pages_lacking(job, len(tokens)) for job, tokens in feeds.items())

    def _continuing(self) -> dict[Job, list[int]]:
        """When pages run short, younger jobs that need one wait. The oldest never does, so that some job ends."""
        pages, prefixes = self._pages_after({}), self._prefixes_in_use()
        continuing: dict[Job, list[int]] = {}
        for older_jobs, job in enumerate(self._live):
            needed = self._pages_lacking(job, 1)
            if not needed or not older_jobs or pages + needed <= self._budget.page_limit(prefixes, older_jobs):
                pages += needed
                continuing[job] = job.written[-1:]
        return continuing

    def _add_guesses(self, continuing: dict[Job, list[int]]) -> None:
        rows = len(continuing)
        spare_pages = self._budget.page_limit(self._prefixes_in_use()) - self._pages_after(continuing)
        for left, (job, tokens) in zip(range(rows, 0, -1), continuing.items(), strict=True):
            share = -(-(self._cheap_rows - rows) // left)
            guessed = job.guess(min(share, _MOST_GUESSED))[: max(self._passes.tokens_per_pass - rows, 0)]
            needed = self._pages_lacking(job, 1 + len(guessed)) - self._pages_lacking(job, 1)
            if not needed or needed <= spare_pages:
                tokens += guessed
                rows += len(guessed)
                spare_pages -= needed

    def _admit(self, waiting: list[Job], rows: int) -> list[Job]:
        admitted: list[Job] = []
        pages = sum(max(len(sequence.pages), _pages_expected(job)) for job, sequence in self._live.items())
        for job in waiting[: _MAX_JOBS - len(self._live)]:
            pages += _pages_expected(job)
            rows += len(job.question)
            prefixes = self._prefixes_in_use() | {job.prefix}
            if self._live and not (self._budget.holds(prefixes) and pages <= self._budget.page_limit(prefixes)):
                break
            if admitted and rows > self._passes.tokens_per_pass:
                break
            self._budget.make_room(prefixes, self._passes.pages, self._pages_after({}))
            self._live[job] = Sequence(self._prefix_of(job))
            admitted.append(job)
        return admitted

    def _prefix_of(self, job: Job) -> torch.Tensor | None:
        if not job.prefix:
            return None
        cache = self._prefixes.get(job.prefix)
        if cache is None:
            cache = self._prefixes.blank(len(job.prefix))
            self._passes.read_prefix(job.prefix, cache, on_read=job.note_prefix_read)
            self._prefixes.add(job.prefix, cache)
        else:
            job.reused_tokens = len(job.prefix)
        return cache

    @torch.inference_mode()
    def measure(self) -> Speed:
        """Times real passes over a made-up history, since reading a real one would take longer than the timing."""
        passes = self._passes
        prefix = tuple(index % 100 for index in range(min(TYPICAL_PREFIX_TOKENS, self._window // 2)))
        own, in_use = min(TYPICAL_OWN_TOKENS, self._window // 4), self._prefixes_in_use() | {prefix}
        pages, pages_each = self._pages_after({}), pages_for(own + 1)
        batch = max(1, min(TYPICAL_BATCH, int(self._budget.page_limit(in_use) - pages) // pages_each))
        self._budget.make_room(in_use, passes.pages, pages + batch * pages_each)
        cache = self._prefixes.blank(len(prefix)).zero_()
        feeds = [(Sequence(cache, own), [token]) for token in range(batch)]
        chunk = min(passes.tokens_per_pass, len(prefix))

        def write() -> None:
            passes.run(feeds, []).argmax(-1).tolist()

        def read() -> None:
            passes.read_prefix(prefix, cache, start=len(prefix) - chunk)
            cache[-1, 0, 0, -1, 0].item()  # Waits for a GPU to finish.

        write()
        taken = [page for sequence, _ in feeds for page in sequence.pages]
        for table in passes.pages.keys + passes.pages.values:
            table[taken] = 0  # Memory that was never written is quicker to read than a real history is.
        writing, reading = typical_seconds(write, within=3), typical_seconds(read, within=4)
        passes.pages.give_back(taken)
        return Speed(chunk / reading, len(feeds) / writing)


def _pages_expected(job: Job) -> int:
    return pages_for(len(job.question) + min(job.max_tokens, _SHORT_REPLY))
