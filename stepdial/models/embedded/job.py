"""One reply being written: its tokens so far, how the next is chosen, and when it ends."""

import random
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Any, Literal

# How many of the last tokens to look for earlier in the text, and how many more a match makes nearly certain.
_MATCHES = ((96, 24), (48, 8), (24, 2), (8, 0), (3, 0), (2, 0), (1, 0))


@dataclass(frozen=True)
class Generation:
    text: str
    tokens: list[int]
    finish_reason: Literal["stop", "length"]
    reused_tokens: int


@dataclass(eq=False)
class Job:
    prefix: tuple[int, ...]
    question: list[int]
    max_tokens: int
    decode: Callable[[list[int]], str]
    end_tokens: frozenset[int] = frozenset()
    stop: tuple[str, ...] = ()
    temperature: float = 0.0
    top_k: int | None = None
    top_p: float | None = None
    seed: int | None = None
    written: list[int] = field(default_factory=list)
    reused_tokens: int = 0
    reply: Future[Generation] = field(default_factory=Future)

    def __post_init__(self) -> None:
        # With the prompt in the seed, questions that share a seed still get unrelated draws.
        self._random = random.Random(None if self.seed is None else f"{self.seed}{self.prefix}{self.question}")
        self._history, self._noted = "".join(map(chr, (*self.prefix, *self.question))), 0

    @property
    def done(self) -> bool:
        return self.reply.done()

    def choose(self, logits: Any, likeliest: int) -> int:
        """The next token. Sampling takes one draw a token from this job's own generator."""
        if not self.temperature:
            return likeliest
        logits = logits.cpu().float()
        # NumPy sorts a vocabulary's bare scores many times quicker than torch sorts them with their places.
        negated = logits.neg()
        negated.numpy().sort()
        ranked = negated.neg_()
        cumulative = (ranked[: self.top_k or None].double() / self.temperature).softmax(0).cumsum(0)
        if self.top_p is not None:
            cumulative = cumulative[: int((cumulative < self.top_p).sum()) + 1]
        rank = int((cumulative < self._random.random() * cumulative[-1]).sum())
        tied = (logits == ranked[rank]).nonzero()
        return int(tied[rank - int((ranked[:rank] > ranked[rank]).sum())])

    def write(self, token: int) -> None:
        """Add a token, and hand the reply to its caller if that ends it."""
        self.written.append(token)
        ended, full = token in self.end_tokens, len(self.written) >= self.max_tokens
        if not (ended or full or self.stop):
            return
        text = self.decode(self.written[:-1] if ended else self.written)
        cuts = [cut for stop in self.stop if stop and (cut := text.find(stop)) >= 0]
        if ended or cuts or full:
            reason: Literal["stop", "length"] = "stop" if ended or cuts else "length"
            with suppress(InvalidStateError):  # It was aborted meanwhile.
                self.reply.set_result(
                    Generation(text[: min(cuts, default=None)], self.written, reason, self.reused_tokens)
                )

    def guess(self, count: int) -> list[int]:
        """Likely next tokens: those that followed the latest earlier use of the last few.

        A reply that has been repeating itself for long gets more than `count`, since it nearly always goes on so.
        """
        # As text, so that the search runs in C.
        history = self._history = self._history + "".join(map(chr, self.written[self._noted :]))
        self._noted = len(self.written)
        for size, sure_of in _MATCHES:
            wanted = min(max(count, sure_of), self.max_tokens - len(self.written) - 1)
            if wanted > 0 and (start := history.rfind(history[-size:], 0, -1)) >= 0:
                return list(map(ord, islice(cycle(history[start + size :]), wanted)))
        return []
