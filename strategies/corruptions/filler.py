"""The control for added steps: as many tokens, in the same places, with no content."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import dspy

from stepdial.demos import Demo, Step
from stepdial.errors import BadInput
from strategies.corruptions.change import Chance, Change, Corruption, prediction
from strategies.places import WORKING_ORIGINS
from strategies.reading import words

FILLER = "filler"


def _listed(phrases: str) -> list[str]:
    return " ".join(phrases.split()).split(", ")


_ATTEMPTS = 60
# No numbers or words of quantity, no advice, and nothing that passes for a verdict or an ending.
_SUBJECTS = _listed(
    """
    this sentence, this remark, this passage, this bit of text, this aside, this phrase, the present text, this
    wording, this prose, this stretch of prose, a plain remark, an idle phrase, some ordinary text, a passing
    comment
    """
)
_PREDICATES = _listed(
    """
    goes here, sits here, drifts along, rambles on, carries on, fills a gap, takes up space, passes by, wanders
    along, says nothing, is just filler, serves as padding, stands in this spot, lingers a while, comes and goes,
    rolls along
    """
)
_ADVERBS = _listed("quietly, gently, softly, idly, calmly, placidly, harmlessly, modestly")
_MANNERS = _listed(
    """
    as usual, as ever, for now, as it were, so to speak, without fuss, in its own way, at an easy pace, in a mild
    tone, for no special reason, with no real purpose, in a casual manner, as such things do, like a soft murmur,
    without any ceremony, in the usual fashion
    """
)
_OPENINGS = ("", "", "", "well, ", "anyway, ", "meanwhile, ", "by the way, ", "as it happens, ", "in passing, ")
_JOINTS = (", and ", ", while ", ", just as ")
_MURMURS = ("well", "anyway", "oh well", "ah well", "well, anyway", "so it goes", "and so on", "be that as it may")
_TOKEN = re.compile(r"[A-Za-z]{1,10}|\d{1,3}| (?=\d)|[^\W\d_A-Za-z\u0e00-\U0010ffff]{1,3}|[!-/:-@\[-`{-~]{1,2}|\S")


class Filler(Corruption):
    """Replaces each added step by an empty sentence of as many tokens, by `count_tokens` or else by an estimate.

    This control, which the paper lacks, tells length from strategy. What one step misses is made up by the next. The
    sentences are English, and demos with no added step are an error.
    """

    def __init__(self, count_tokens: Callable[[str], float] | None = None) -> None:
        super().__init__()
        if count_tokens is not None and not callable(count_tokens):
            raise BadInput(f"count_tokens must be a function from a text to its token count, not {count_tokens!r}.")
        # Behind a function, a deep copy of this module does not copy the model that a bound method belongs to.
        self.count_tokens: Callable[[str], float] = lambda text: (count_tokens or estimate_tokens)(text)

    def forward(self, demos: Sequence[Demo]) -> dspy.Prediction:
        """Gives `demos`, rewritten, and `changes`: for each demo the added steps before and after, one a line."""
        if not any(map(_added, demos)):
            raise BadInput(
                "Filler replaces added steps, and these demos have none. Lengthen them first, as in "
                "Filler()(demos=Expand(steps=3)(demos=demos).demos)."
            )
        if not isinstance(counted := self.count_tokens("Some text."), int | float) or counted <= 0:
            raise BadInput(
                f"count_tokens gave {counted!r} for a short text. It must give the number of tokens, as "
                "lambda text: len(tokenizer.encode(text)) does."
            )
        used: set[str] = set()
        return prediction([self._fill(demo, used) for demo in demos])

    def _fill(self, demo: Demo, used: set[str]) -> tuple[Demo, Change]:
        added = _added(demo)
        if not added:
            return demo, Change()
        steps, topic = list(demo.steps), words.content(demo.question)
        owed = 0.0
        for index in added:
            owed += self.count_tokens(steps[index].text)
            text = _empty_sentence(owed, self.count_tokens, Chance(demo.question, steps[index].text), topic, used)
            owed -= self.count_tokens(text)
            used.add(text)
            steps[index] = Step(text, FILLER)
        before, after = ("\n".join(each[index].text for index in added) for each in (demo.steps, steps))
        return replace(demo, steps=tuple(steps)), Change(FILLER, before, after)


def _added(demo: Demo) -> list[int]:
    return [index for index, step in enumerate(demo.steps) if step.origin not in WORKING_ORIGINS]


def estimate_tokens(text: str) -> int:
    """Estimate a byte-pair tokenizer's count: a word or a sign is a token, and so is the space ahead of a number."""
    return len(_TOKEN.findall(text))


def _empty_sentence(
    tokens: float, count: Callable[[str], float], chance: Chance, topic: Collection[str], used: Collection[str]
) -> str:
    """A sentence of about `tokens` tokens that says nothing. It avoids those `used` and the words of the `topic`."""
    best, least = "", (float("inf"), True, True)
    for _ in range(_ATTEMPTS):
        sentence = _draft(tokens, count, chance)
        miss = max(abs(count(sentence) - tokens), 0.5)
        faults = (miss, sentence in used, not words.content(sentence).isdisjoint(topic))
        if faults < least:
            best, least = sentence, faults
        if least == (0.5, False, False):
            break
    return best


def _draft(tokens: float, count: Callable[[str], float], chance: Chance) -> str:
    def fits(text: str) -> bool:
        return count(_finished(text)) <= tokens + 0.5

    def clause(turn: int) -> str:
        return f"{subjects[turn % len(subjects)]} {predicates[turn % len(predicates)]}"

    subjects, predicates, adverbs, manners = map(chance.shuffled, (_SUBJECTS, _PREDICATES, _ADVERBS, _MANNERS))
    text = next(filter(fits, (chance.pick(_OPENINGS) + clause(0), clause(0))), None)
    if text is None:
        return _finished(next(filter(fits, chance.shuffled(_MURMURS)), _MURMURS[0]))
    # A clause has several tokens, so this bound matters only for a counter that does not grow with the text.
    for turn in range(1, int(tokens) + 1):
        for tails in chance.pick(([manners], [adverbs], [adverbs, manners])):
            if tail := next((each for each in tails if fits(f"{text} {each}")), None):
                text = f"{text} {tail}"
                tails.append(tails.pop(tails.index(tail)))
        longer = text + chance.pick(_JOINTS) + clause(turn)
        if not fits(longer):
            break
        text = longer
    return _finished(text)


def _finished(text: str) -> str:
    return f"{words.capitalized(text)}."
