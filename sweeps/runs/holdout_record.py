"""`holdout.json`: all that `stepdial test` needs of a run, with no text of a question, a gold answer or a reply."""

import hashlib
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from pydantic import Field

from programs.adapter import choices_in
from stepdial.tasks import Question
from stepdial.tasks.task import question_id
from sweeps.runs.files import FORMAT, AnswerRow, Run, scored_held_out
from sweeps.runs.result import ModelRow, Row


class RecordedScore(Row):
    """One question's score and tokens, as means over its repeats. `gold` is a `gold_digest`."""

    gold: str
    score: float = Field(ge=0, le=1)
    prompt_tokens: float = Field(ge=0)
    reply_tokens: float = Field(ge=0)


class HoldoutRecord(Row):
    """How a prompt was measured. `files` has each file's `file_digest`, and `questions` each score by question id."""

    format: int = FORMAT
    date: str
    kind: str
    labels: list[str] = Field(default_factory=list)
    prompt_file: str | None = None
    model: ModelRow | None = None
    served_as: str | None = None
    source: str = ""
    dataset: str | None = None
    sheet: dict[str, Any] = Field(default_factory=dict)
    reader: str = "commit"
    measure: str = "accuracy"
    scorer: str | None = None
    repeats: int = Field(default=1, ge=1)
    per_month: int | None = Field(default=None, ge=1)
    files: dict[str, str] = Field(default_factory=dict)
    questions: dict[str, RecordedScore] = Field(default_factory=dict)

    @property
    def needs_references(self) -> bool:
        """Whether replies are compared with the baseline's, which no sheet has."""
        return self.measure in ("agreement", "win rate")

    @property
    def scores_by_digest(self) -> bool:
        """Whether answers are matched with a digest: with no labels, no sheet has the baseline's answers."""
        return self.measure == "agreement" and self.scorer is None


def holdout_record(run: Run, name: str, files: Mapping[str, bytes], **of_the_prompt: Any) -> HoldoutRecord:
    result = run.result
    record = HoldoutRecord(
        date=result.made.date,
        kind=result.task.kind,
        model=result.model_of(result.prompt(name)),
        source=result.task.name,
        dataset=result.task.dataset,
        sheet=result.task.sheet,
        reader=result.settings.reader,
        measure=result.measure,
        scorer=result.settings.scorer,
        repeats=result.settings.repeats,
        per_month=result.settings.per_month,
        files={file: file_digest(content) for file, content in files.items()},
        **of_the_prompt,
    )
    held_out = sorted(held_out_rows(run, name).items())
    questions = {key: _recorded(rows, record.scores_by_digest) for key, rows in held_out}
    return record.model_copy(update={"questions": questions})


def held_out_rows(run: Run, name: str) -> dict[str, list[AnswerRow]]:
    """One prompt's scored held-out replies, by question. A folder may have been passed on without its answers."""
    return scored_held_out(run)[name] if (run.folder / "answers.jsonl").exists() else {}


def question_in(row: AnswerRow) -> Question:
    return Question(
        row["question"],
        row["gold"],
        choices=row.get("choices") or choices_in(row["question"]),
        id=row["question_id"],
        aliases=tuple(row.get("aliases", ())),
        fields=row.get("cells", {}) | row.get("inputs", {}),
    )


def gold_digest(question: Question) -> str:
    """A digest of the gold answer and its question, so that a short answer cannot be found by trying them all."""
    return question_id(" | ".join([question.text, question.answer, *sorted(question.aliases)]))


def answer_digest(question: Question, answer: str | None) -> str:
    """A digest of an answer, to compare with the question's `gold_digest`."""
    return gold_digest(Question(question.text, answer or ""))


def file_digest(content: bytes) -> str:
    """A digest that ignores line endings, which Git may change."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _recorded(rows: Sequence[AnswerRow], by_digest: bool) -> RecordedScore:
    question = question_in(rows[0])
    gold = gold_digest(question)
    if by_digest:
        # A digest is stricter than the sweep's comparison, and both sides of a pair must be scored alike.
        rows = [{**row, "score": row["score"] * (answer_digest(question, row["answer"]) == gold)} for row in rows]
    means = {name: round(fmean(row[name] for row in rows), 6) for name in ("score", "prompt_tokens", "reply_tokens")}
    return RecordedScore(gold=gold, **means)
