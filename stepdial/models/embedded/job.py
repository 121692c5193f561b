"""One reply being written: its tokens so far, how the next is chosen, and when it ends."""

import math
import random
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Any, Literal

# How many of the last tokens to look for earlier in the text, and how many more a match makes nearly certain.
_MATCHES = ((96, 24), (48, 8), (24, 2), (8, 0), (3, 0), (2, 0), (1, 0))
_PAST_THE_USUAL = 1.2


@dataclass(frozen=True)
class Generation:
    text: str
    tokens: list[int]
    finish_reason: Literal["stop", "length"]
    reused_tokens: int
    thinking: str = ""
    thinking_tokens: int = 0


@dataclass(frozen=True)
class ThinkingBlock:
    """The prompt has opened a block that `end` closes. After `budget` tokens, `cut` is written for the model."""

    end: tuple[int, ...]
    cut: tuple[int, ...]
    budget: int | None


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
    thinking: ThinkingBlock | None = None
    written: list[int] = field(default_factory=list)
    reused_tokens: int = 0
    reply: Future[Generation] = field(default_factory=Future)

    def __post_init__(self) -> None:
        # With the prompt in the seed, questions that share a seed still get unrelated draws.
        self._random = random.Random(None if self.seed is None else f"{self.seed}{self.prefix}{self.question}")
        self._history, self._noted = "".join(map(chr, (*self.prefix, *self.question))), 0
        # How many tokens the thinking took, once it has ended, and those of the cut that are still to write.
        self._thought: int | None = None if self.thinking else 0
        self._forced: list[int] = []
        self._was_cut = False
        self._prefix_read = 0
        # Greedy jobs with the same prompt think the same, whatever their budgets.
        self.trace = self._history if self.thinking and not self.temperature else None

    @property
    def budget(self) -> float:
        return math.inf if self.thinking is None or self.thinking.budget is None else self.thinking.budget

    def follow(self, earlier: "Job") -> None:
        """Write what a job with the same trace wrote, for as long as this one would have written the same."""
        for token in earlier.written[: int(earlier.budget) if earlier._was_cut else None]:
            if self.done or self._forced:
                break
            self.write(token)

    @property
    def done(self) -> bool:
        return self.reply.done()

    @property
    def read(self) -> int:
        """The prompt tokens that the model has read for this job. The first token comes once they all are."""
        return len(self.prefix) + len(self.question) - self.reused_tokens if self.written else self._prefix_read

    def note_prefix_read(self, tokens: int) -> None:
        self._prefix_read = tokens

    def share_done(self, usual_length: float) -> float:
        """Roughly how much of its work is done. A reply that outlasts the usual length is taken to be near its end."""
        length = min(max(usual_length, _PAST_THE_USUAL * len(self.written)), self.max_tokens)
        return (self.read + len(self.written)) / (max(self.read, len(self.question)) + length)

    def choose(self, logits: Any, likeliest: int) -> int:
        """The next token. Sampling takes one draw a token from this job's own generator."""
        if self._forced:
            return self._forced[0]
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
        if self._thought is None:
            self._think()
        ended, full = token in self.end_tokens, len(self.written) >= self.max_tokens
        if not (ended or full or self.stop):
            return
        thought = len(self.written) if self._thought is None else self._thought
        text = self.decode(self.written[thought : -1 if ended else None])
        cuts = [cut for stop in self.stop if stop and (cut := text.find(stop)) >= 0]
        if ended or cuts or full:
            reason: Literal["stop", "length"] = "stop" if ended or cuts else "length"
            with suppress(InvalidStateError):  # It was aborted meanwhile.
                self.reply.set_result(self._generation(text[: min(cuts, default=None)], reason, thought))

    def _think(self) -> None:
        assert self.thinking is not None
        if self._forced:
            del self._forced[0]
            self._thought = None if self._forced else len(self.written)
        elif tuple(self.written[-len(self.thinking.end) :]) == self.thinking.end:
            self._thought = len(self.written)
        elif len(self.written) >= self.budget:
            self._forced, self._was_cut = list(self.thinking.cut), True

    def _generation(self, text: str, reason: Literal["stop", "length"], thought: int) -> Generation:
        if self.thinking is None:
            return Generation(text, self.written, reason, self.reused_tokens)
        closing = 0 if self._thought is None else len(self.thinking.cut if self._was_cut else self.thinking.end)
        thinking = self.decode(self.written[: thought - closing])
        if self._thought is None and reason == "stop":
            # Behind demos, which have no block of thinking, a model may answer and end without closing its own.
            text = thinking
        return Generation(text.lstrip(), self.written, reason, self.reused_tokens, thinking, thought)

    def guess(self, count: int) -> list[int]:
        """Likely next tokens: those that followed the latest earlier use of the last few.

        A reply that has been repeating itself for long gets more than `count`, since it nearly always goes on so.
        """
        if self._forced:
            return self._forced[: min(count, self.max_tokens - len(self.written) - 1)]
        # As text, so that the search runs in C.
        history = self._history = self._history + "".join(map(chr, self.written[self._noted :]))
        self._noted = len(self.written)
        for size, sure_of in _MATCHES:
            wanted = min(max(count, sure_of), self.max_tokens - len(self.written) - 1)
            if wanted > 0 and (start := history.rfind(history[-size:], 0, -1)) >= 0:
                return list(map(ord, islice(cycle(history[start + size :]), wanted)))
        return []
