"""Demos whose questions no longer fit their reasoning, as in section 4.6 of the paper."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import dspy

from stepdial.demos import Demo
from strategies.binding import find_predictor, rewrite_demos
from strategies.corruptions.chance import Chance
from strategies.corruptions.change import Change, Corruption, Program, prediction
from strategies.corruptions.other_numbers import OtherNumbers
from strategies.corruptions.other_words import other_key_words, other_names, toggled_flips

_HEADED_OPTIONS = re.compile(r"\b(?:answer choices|options|choices):", re.IGNORECASE)
_BARE_OPTIONS = re.compile(r"(?<!\S)(?:\(?[Aa]\)(?=.*\s\(?[Bb]\))|A[.:] (?=.*\nB[.:] ))", re.DOTALL)
_OPTIONS_FIELD = re.compile(r"(?:answer_)?(?:options?|choices?)(?:_?\w)?", re.IGNORECASE)
_WAYS = (
    ("other names", other_names),
    ("toggled flips", toggled_flips),
    ("other numbers", OtherNumbers),
    ("other key words", other_key_words),
)


class AlterQuestion(Corruption):
    """Changes the numbers of each demo's question or, if it has none, its content. Steps, options and answer stay.

    Each number becomes another of the same form and size. A question with none gets other names, other flips of the
    coin, or other key words. The new question need not make sense, and by chance it may have the old answer.
    """

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self.seed = seed

    def forward(self, demos: Sequence[Demo]) -> dspy.Prediction:
        """Gives `demos`, rewritten, and `changes`: for each demo the `kind`, and the question before and after."""
        results = []
        for demo in demos:
            kind, (question,) = self._alter([demo.question])
            change = Change(kind, demo.question, question) if kind else Change()
            results.append((replace(demo, question=question), change))
        return prediction(results)

    def rewrite(self, program: Program, predictor: str | None = None) -> Program:
        """A copy of the program with altered demos. All text inputs but the options make up the question."""
        copy = rewrite_demos(program, tuple, predictor=predictor)
        target, fields = find_predictor(copy, predictor)
        kinds = []
        for example in filter(fields.has_reasoning, target.demos):
            names = [n for n in fields.inputs if isinstance(example.get(n), str) and not _OPTIONS_FIELD.fullmatch(n)]
            kind, texts = self._alter([example[name] for name in names])
            kinds.append(kind)
            for name, text in zip(names, texts, strict=True):
                example[name] = text
        self._own_up(kinds)
        return copy

    def _alter(self, texts: list[str]) -> tuple[str, list[str]]:
        """The kind of change, and the parts of one question after it."""
        parts = [_stem_and_options(text) for text in texts]
        question = "\n".join(stem for stem, _ in parts)
        for kind, prepare in _WAYS:
            if rewriter := prepare(question, Chance(self.seed, question)):
                altered = [rewriter(stem) + options for stem, options in parts]
                if altered != texts:
                    return kind, altered
        return "", texts


def _stem_and_options(text: str) -> tuple[str, str]:
    options = _HEADED_OPTIONS.search(text) or _BARE_OPTIONS.search(text)
    at = options.start() if options else len(text)
    return text[:at], text[at:]
