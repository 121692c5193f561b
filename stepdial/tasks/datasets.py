"""The eight datasets of Jin et al. (2024), and the readers of their published files."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from stepdial.answers import Kind, canonical
from stepdial.demos import Demo, Step
from stepdial.tasks import generated, written_demos
from stepdial.tasks.downloads import PinnedFile
from stepdial.tasks.task import Question, Task, with_choices
from stepdial.tasks.wording import counted
from stepdial.text.sentences import without_calculator_marks

_OPTION_LABEL = re.compile(r"^([A-E])\)\s*(?:\1\)\s*)?")
# Labelled 1 upstream, although its own equation, (4 - 2) + 3, gives 5.
_SVAMP_CORRECTIONS = {"chal-680": 5}


def gsm8k(content: str) -> Iterator[Question]:
    for row in _json_lines(content):
        working, _, gold = row["answer"].rpartition("####")
        steps = [_tidy(line) for line in without_calculator_marks(working).strip().split("\n")]
        yield Question(_tidy(row["question"]), _number(gold), "\n".join(steps))


def aqua(content: str) -> Iterator[Question]:
    """Read AQuA without its rationales: most are fragments, and some do not reach their answer."""
    for row in _json_lines(content):
        choices = {option[0]: _tidy(_OPTION_LABEL.sub("", option)) for option in row["options"]}
        stem = "\n".join(_tidy(line) for line in row["question"].split("\n") if line.strip())
        yield Question(with_choices(stem, choices), row["correct"], choices=choices)


def svamp(content: str) -> Iterator[Question]:
    for row in json.loads(content):
        body, question = _tidy(row["Body"]), _tidy(row["Question"])
        # Many bodies stop in mid-sentence ("If he had $ 4 at the start") and the question completes them.
        text = f"{body} {question}" if body.endswith(".") else f"{body}, {question[0].lower()}{question[1:]}"
        yield Question(text, _number(_SVAMP_CORRECTIONS.get(row["ID"], row["Answer"])))


def mawps(content: str) -> Iterator[Question]:
    """Read MultiArith or SingleEq."""
    for row in json.loads(content):
        yield Question(_tidy(row["sQuestion"]), _number(row["lSolutions"][0]))


def strategyqa(content: str) -> Iterator[Question]:
    for row in json.loads(content):
        yield Question(_tidy(row["question"]), "yes" if row["answer"] else "no")


def _json_lines(content: str) -> Iterator[Any]:
    return (json.loads(line) for line in content.split("\n") if line.strip())


def _tidy(text: str) -> str:
    return " ".join(text.split())


def _number(gold: object) -> str:
    number = canonical(str(gold).strip(), "number")
    if number is None:
        raise ValueError(f"A pinned dataset has the gold answer {gold!r}, which is not a number.")
    return number


@dataclass(frozen=True)
class Files:
    """Questions read from pinned files of one format."""

    reader: Callable[[str], Iterable[Question]]
    pinned: tuple[PinnedFile, ...]

    def __call__(self) -> Iterator[Question]:
        for file in self.pinned:
            yield from self.reader(file.read())


@dataclass(frozen=True)
class Dataset:
    """A built-in dataset. `size` and `train_size` count distinct questions, so that listing it needs no download."""

    name: str
    kind: Kind
    credit: str
    licence: str
    size: int
    test: Callable[[], Iterable[Question]]
    demos: Callable[[], tuple[Demo, ...]] = tuple
    train_size: int = 0
    train: Callable[[], Iterable[Question]] = tuple
    demo_rows: tuple[int, ...] = ()

    @property
    def files(self) -> tuple[PinnedFile, ...]:
        return tuple(file for part in (self.test, self.train) if isinstance(part, Files) for file in part.pinned)

    def load(self) -> Task:
        test, train = list(self.test()), list(self.train())
        demo_questions = [train[row] for row in self.demo_rows]
        seen = {question.id for question in demo_questions}
        questions, distinct_train = tuple(_unseen(test, seen)), tuple(_unseen(train, seen))
        repeats = len(test) + len(train) - len(questions) - len(distinct_train) - len(demo_questions)
        notes = (f"Removed {counted(repeats, 'duplicate question')} from {self.name}.",) if repeats else ()
        demos = self.demos() or tuple(_one_step_a_line(question) for question in demo_questions)
        return Task(self.name, self.kind, questions, distinct_train, demos, notes, built_in=True)


def _unseen(questions: Iterable[Question], seen: set[str]) -> Iterator[Question]:
    for question in questions:
        if question.id not in seen:
            seen.add(question.id)
            yield question


def _one_step_a_line(question: Question) -> Demo:
    return Demo(question.text, tuple(map(Step, (question.rationale or "").split("\n"))), question.answer)


_GSM8K = ("openai/grade-school-math", "3101c7d5072418e28b9008a6636bde82a006892c")
_AQUA = ("google-deepmind/AQuA", "26b64ed1f22208c6742f47df547dfd65088ec30d")
_SVAMP = ("arkilpatel/SVAMP", "689d7ccac74b9983a2ac7cc3b264f441b99e7c53")
_STRATEGYQA = ("eladsegal/strategyqa", "1ba1e97452e189569357876f2854b01357ffbe37")
_KOJIMA = ("kojima-takeshi188/zero_shot_cot", "5ef330fcdeec0cd26aee27943504f91f8ec1c33c")
_PINS = {
    "gsm8k/test.jsonl": (
        *_GSM8K,
        "grade_school_math/data/test.jsonl",
        "3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14",
    ),
    "gsm8k/train.jsonl": (
        *_GSM8K,
        "grade_school_math/data/train.jsonl",
        "17f347dc51477c50d4efb83959dbb7c56297aba886e5544ee2aaed3024813465",
    ),
    "aqua/test.json": (*_AQUA, "test.json", "de41581881ef95c5588c44ddc701c77fd480839241dd422a0d181262af24520c"),
    "aqua/dev.json": (*_AQUA, "dev.json", "4a52301d8a49ae0b286f8e697f9c5da1b109b247b825b47b4c6de34312dceec5"),
    "svamp/SVAMP.json": (*_SVAMP, "SVAMP.json", "5be77703a6d891ae476d7c082787ad361392aa02453b132516cdd5f4e7934e3e"),
    "strategyqa/train.json": (
        *_STRATEGYQA,
        "data/strategyqa/train.json",
        "0f72560b8a6fad3db847d2f1a7524fb087297843bb45a8d3245ffd68cbe0de12",
    ),
    "strategyqa/dev.json": (
        *_STRATEGYQA,
        "data/strategyqa/dev.json",
        "0d94842ffb022db8fd5ecd2168b785d5cf67f6faf64f665476bad544a3eb9dde",
    ),
    "multiarith/MultiArith.json": (
        *_KOJIMA,
        "dataset/MultiArith/MultiArith.json",
        "dc9db1b6cc68b1ecc2dec830d15aaf8c9a0932aa31d5ffce88ef3628179d36f4",
    ),
    "singleeq/questions.json": (
        *_KOJIMA,
        "dataset/SingleEq/questions.json",
        "051507bd2b489c257057b485774a83d2710c23a4bc0f4a58e1822ae2773ef05e",
    ),
}


def _files(reader: Callable[[str], Iterable[Question]], *names: str) -> Files:
    return Files(reader, tuple(PinnedFile(name, *_PINS[name]) for name in names))


_CATALOGUE = (
    Dataset(
        "gsm8k",
        "number",
        "Cobbe et al. 2021",
        "MIT",
        size=1319,
        test=_files(gsm8k, "gsm8k/test.jsonl"),
        train_size=7465,
        train=_files(gsm8k, "gsm8k/train.jsonl"),
        # Short problems whose rationales are three to five full sentences, each with one true equation.
        demo_rows=(357, 421, 100, 440, 133, 478, 368, 561),
    ),
    Dataset(
        "multiarith",
        "number",
        "Roy and Roth 2015",
        "none stated",
        size=580,
        test=_files(mawps, "multiarith/MultiArith.json"),
        demos=lambda: written_demos.ARITHMETIC,
    ),
    Dataset(
        "aqua",
        "choice",
        "Ling et al. 2017",
        "Apache-2.0",
        size=254,
        test=_files(aqua, "aqua/test.json"),
        train_size=254,
        train=_files(aqua, "aqua/dev.json"),
        demos=lambda: written_demos.ALGEBRA,
    ),
    Dataset(
        "singleeq",
        "number",
        "Koncel-Kedziorski et al. 2015",
        "none stated",
        size=508,
        test=_files(mawps, "singleeq/questions.json"),
        demos=lambda: written_demos.ARITHMETIC,
    ),
    Dataset(
        "svamp",
        "number",
        "Patel et al. 2021",
        "MIT",
        size=1000,
        test=_files(svamp, "svamp/SVAMP.json"),
        demos=lambda: written_demos.ARITHMETIC,
    ),
    Dataset(
        "strategyqa",
        "yes_no",
        "Geva et al. 2021",
        "MIT",
        size=2289,
        # The paper tests on all 2,290 labelled questions, so the two upstream files form one pool.
        test=_files(strategyqa, "strategyqa/train.json", "strategyqa/dev.json"),
        demos=lambda: written_demos.COMMONSENSE,
    ),
    Dataset("letters", "letters", "Wei et al. 2022", "MIT", generated.SIZE, generated.letters, generated.letters_demos),
    Dataset("coin", "yes_no", "Wei et al. 2022", "MIT", generated.SIZE, generated.coin, generated.coin_demos),
)
DATASETS = {dataset.name: dataset for dataset in _CATALOGUE}
