"""Repeat state: sum up, inside the working, where things stand."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

import dspy

from signatures.steps import SummarizeState
from stepdial.demos import Demo, Step
from stepdial.tasks.wording import counted
from strategies.places import text_above, working
from strategies.reading import numbers, words
from strategies.reading.calculations import calculations, written_in
from strategies.reading.clauses import statement, without_lead_in
from strategies.reading.key_words import key_words
from strategies.reading.puzzles import CoinFlips, coin_flips, last_letter_words
from strategies.reading.questions import LONGEST_QUOTE, QuestionParts, read_question
from strategies.strategy import Strategy

_LONGEST_SUMMARY = 26


class RepeatState(Strategy):
    """Sums up the working so far: what is known ahead of each step, latest first, and then what is still open."""

    place = "inside"
    signature = SummarizeState
    example = dspy.Example(
        question="Nora buys 3 boxes of 12 pens and gives 5 pens away. How many pens does she keep?",
        steps="Nora buys 3 * 12 = 36 pens.",
        step="So far, we know that Nora has 36 pens and has not given any away yet.",
    )

    def template(self, question: str, above: Sequence[Step]) -> Iterator[str]:
        so_far = Demo(question, tuple(above), "")
        done = [above[index].text for index in working(so_far)]
        parts = read_question(question)
        if coin := coin_flips(question):
            yield from _coin_state(coin, done)
        elif names := last_letter_words(question):
            yield from _letters_state(names, done)
        else:
            yield from _known(parts, done)
            if done:
                yield from _numbers_state(parts, so_far, "\n".join(done))
                yield from _words_state(parts, "\n".join(done))
            if parts.ask and words.length(parts.ask) <= LONGEST_QUOTE:
                yield f"What is still open is this: {parts.ask}"

    def check(self, text: str, demo: Demo, position: int) -> str | None:
        above = text_above(demo.question, demo, position)
        if any(
            each.result.value not in numbers.known(above) and each.result.operands == () for each in written_in(text)
        ):
            return "it calculates something new; only sum up the steps so far"
        letters = set(re.findall(r'"(\w)"', above)) & set(re.findall(r"\b(\w)[,.]", text))
        if letters or re.search(r'"\w+"', text) or words.mentions(text, above) or not words.content(above):
            return None
        return "it is not about the steps so far"


def _known(parts: QuestionParts, done: list[str]) -> Iterator[str]:
    sources = done or list(parts.facts)
    if not sources:
        return
    context = "\n".join((parts.stem, *done))
    *earlier, latest = (statement(text, context) for text in sources[-2:])
    results = written_in(sources[-1])
    if latest:
        if earlier and earlier[0] and _can_stand_together(earlier[0], latest, sources[-1], parts):
            yield f"So far, we know that {earlier[0]} and that {latest}."
        else:
            yield f"So far, we know that {latest}."
    elif results:
        yield f"So far, we have reached {words.listed(_results_in_hand(sources, parts)[-3:])}."
    elif re.fullmatch(r"[^:=]+=[^:=]+", sources[-1]) and not words.content(sources[-1]):
        yield f"So far, we have {without_lead_in(sources[-1])}"
    elif not words.is_english(context) and words.length(sources[-1]) <= LONGEST_QUOTE:
        yield f"So far, we have this: {sources[-1]}"


def _can_stand_together(earlier: str, latest: str, latest_step: str, parts: QuestionParts) -> bool:
    """Whether two facts make one summary. They do not if the later replaces the earlier: "she has 9", "she has 5"."""
    if re.search(r", | and ", f"{earlier} {latest}") or words.length(f"{earlier} {latest}") > _LONGEST_SUMMARY:
        return False
    if written_in(latest_step):
        return not numbers.stated(earlier) & numbers.stated(latest_step)
    return not (parts.amounts and numbers.stated(earlier)) or numbers.stated(latest) <= numbers.known(parts.stem)


def _results_in_hand(steps: list[str], parts: QuestionParts) -> list[str]:
    """The results that no later calculation has used up, each with its unit if the question has that word too."""
    in_hand: dict[Fraction, str] = {}
    for step in steps:
        for each in written_in(step):
            for leaf in each.expression.leaves():
                in_hand.pop(leaf.value, None)
            match = re.search(rf"= ?([$€£]?){re.escape(str(each.result))}( [^\W\d_]+(?=\W*$| of ))?", step)
            sign, unit = match.groups("") if match else ("", "")
            in_hand[each.result.value] = f"{sign}{each.result}{unit if unit.strip() in words.words(parts.stem) else ''}"
    return list(in_hand.values())


def _numbers_state(parts: QuestionParts, so_far: Demo, done: str) -> Iterator[str]:
    results = list(dict.fromkeys(str(each.result) for each in calculations(so_far)))
    if len(results) > 1:
        yield f"The results so far are {words.listed(results)}."
    used = [amount for amount in parts.amounts if numbers.appears(amount, done)]
    implied = numbers.known(done)
    if used and (unused := [each for each in parts.amounts if each not in used and not numbers.stated(each) & implied]):
        yield f"Of the numbers given, the working has not yet mentioned {words.listed(unused, 'or')}."
    if used:
        yield f"Of the numbers given, the working has mentioned {words.listed(used)} so far."


def _words_state(parts: QuestionParts, done: str) -> Iterator[str]:
    keys = [word for word in key_words(parts, main=True) if words.content(word)]
    met = [word for word in keys if words.content(word) <= words.content(done)]
    unmet = [f'"{word}"' for word in keys if not words.content(word) & words.content(done)]
    if met:
        yield f"So far, the steps have dealt with {words.quoted(met)}."
    if unmet:
        yield f"The steps have not yet mentioned {words.listed(unmet, 'or')}."


def _coin_state(coin: CoinFlips, done: list[str]) -> Iterator[str]:
    text = "\n".join(done)
    seen = [(name, flips) for name, flips in coin.turns if re.search(rf"\b{re.escape(name)}\b", text)]
    flips = sum(flips for _, flips in seen)
    # The working may list the people in one breath, and then it has not said which side is up.
    in_order = tuple(seen) == coin.turns[: len(seen)] and (not done or f"{coin.face_after(flips)} up" in done[-1])
    if in_order:
        when = f"after {seen[-1][0]}" if seen else "before anyone acts"
        yield f"So far, {when}, the coin is {coin.face_after(flips)} up."
    if seen:
        yield f"Up to and including {seen[-1][0]}, the number of flips is {flips}."
    if in_order and (waiting := [name for name, _ in coin.turns[len(seen) :]]):
        yield f"That leaves {words.listed(waiting)} still to come."


def _letters_state(names: list[str], done: list[str]) -> Iterator[str]:
    seen = [
        name
        for name in names
        if any(name in text and re.search(rf"""["“']{re.escape(name[-1])}["”']""", text) for text in done)
    ]
    if seen:
        letters = words.quoted([name[-1] for name in seen])
        yield f"So far, the {'letters are' if len(seen) > 1 else 'only letter is'} {letters}."
        yield f"That covers {len(seen)} of the {counted(len(names), 'word')}."
    if waiting := [name for name in names if name not in seen]:
        yield (
            f"That leaves {words.quoted(waiting)} still to do."
            if seen
            else f"We start with {words.quoted(waiting[:1])}."
        )
