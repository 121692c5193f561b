"""Coin Flip and Last Letter Concatenation, generated as in Wei et al. (2022): four names a question."""

import random
from collections.abc import Iterator, Sequence

from stepdial.demos import Demo
from stepdial.tasks.task import Question

SIZE = 500
_NAMES = """
Aaron Abdul Adam Ahmed Aisha Alex Alice Amir Amy Andre Angela Anita Arjun Beatriz Ben Beth Bob Boris Brian Bruno Caleb
Carlos Carmen Carol Chen Chloe Claire Craig Daniel David Deepak Derek Diana Diego Doug Elena Eli Emily Eric Esther
Farah Fatima Felix Frank Gabriel George Grace Greg Hannah Harold Hassan Heidi Henry Hugo Ian Ibrahim Ingrid Irene Isaac
Jacob Jamal Janet Javier Jeff Joseph Joy Julia Karen Kenji Kevin Kim Kofi Laura Leo Liam Luis Marco Margaret Mark
Matthew Max Mei Miguel Nadia Naomi Neil Nick Noah Olaf Olga Omar Oscar Patrick Paul Pedro Peter Philip Priya Rachel Raj
Ralph Ravi Robert Rosa Ruth Sam Sarah Scott Simon Sofia Tariq Thomas Todd Tony Victor Vivian Walter Wendy Yusuf Zoe
"""
NAMES = tuple(_NAMES.split())


def coin_question(names: Sequence[str], flips: Sequence[bool]) -> Question:
    sides = ("heads", "tails")
    turns, steps = [], []
    side = 0
    for name, flipped in zip(names, flips, strict=True):
        if flipped:
            turns.append(f"{name} flips the coin.")
            steps.append(f"{name} flips the coin, so it turns from {sides[side]} up to {sides[1 - side]} up.")
            side = 1 - side
        else:
            turns.append(f"{name} does not flip the coin.")
            steps.append(f"{name} does not flip the coin, so it stays {sides[side]} up.")
    text = f'A coin is heads up. {" ".join(turns)} Is the coin still heads up? Note that "flip" here means "reverse".'
    return Question(text, "no" if side else "yes", "\n".join(["The coin starts heads up.", *steps]))


def letters_question(names: Sequence[str]) -> Question:
    answer = "".join(name[-1] for name in names)
    steps = [f'The last letter of "{name}" is "{name[-1]}".' for name in names]
    steps.append(f'Concatenating them in order gives "{answer}".')
    text = f'Take the last letters of the words in "{" ".join(names)}" and concatenate them.'
    return Question(text, answer, "\n".join(steps))


def coin() -> Iterator[Question]:
    """The Coin Flip questions, half of whose answers are yes."""
    rng = random.Random("coin")
    for index in range(SIZE):
        flips = [rng.random() < 0.5 for _ in range(3)]
        flips.append((sum(flips) + index) % 2 == 1)
        yield coin_question(_four_names(rng), flips)


def letters() -> Iterator[Question]:
    rng = random.Random("letters")
    for _ in range(SIZE):
        yield letters_question(_four_names(rng))


def _four_names(rng: random.Random) -> list[str]:
    # Only random() is promised to give the same values in every Python version, and stored replies depend on them.
    names = list(NAMES)
    return [names.pop(int(rng.random() * len(names))) for _ in range(4)]


def _demo(question: Question) -> Demo:
    return Demo.from_text(question.text, question.rationale or "", question.answer)


# The demos use names that no scored question has, so a model cannot copy a name's last letter from the prompt.
def coin_demos() -> tuple[Demo, ...]:
    cases = [
        ("Nora Edwin Tessa Malik", "F-F-"),
        ("Gloria Otto Yuki Stan", "--F-"),
        ("Hector Lucy Wade Imani", "FF-F"),
        ("Rita Jonas Pearl Vince", "-FF-"),
        ("Colin Dora Emil Faith", "FFFF"),
        ("Gwen Hank Iris Joel", "---F"),
    ]
    return tuple(_demo(coin_question(names.split(), [turn == "F" for turn in turns])) for names, turns in cases)


def letters_demos() -> tuple[Demo, ...]:
    cases = ["Nora Edwin Malik Lucy", "Hector Wade Otto Pearl", "Imani Kurt Faith Jonas", "Colin Wim Howard Tessa"]
    return tuple(_demo(letters_question(names.split())) for names in cases)
