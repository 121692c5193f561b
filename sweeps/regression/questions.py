"""Which questions a test asks, and which of them have a recorded score to be compared with."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from programs.logs.file import read_log
from programs.logs.opening import questions_for
from programs.prompt_file.passthrough import Passthrough
from programs.prompt_folder import check_saved_settings
from programs.transcript import transcript
from stepdial.errors import BadInput
from stepdial.tasks import Question, SheetOptions, Task, load_task
from stepdial.tasks.datasets import DATASETS, Dataset
from stepdial.tasks.loading import locate
from stepdial.tasks.wording import counted, listed, quoted
from sweeps.goals.comparison import FEWEST_FOR_A_VERDICT
from sweeps.regression.shipped import ShippedPrompt
from sweeps.runs.holdout_record import HoldoutRecord, RecordedScore, gold_digest
from sweeps.space.prompt_file_template import PromptFileTemplate


@dataclass(frozen=True)
class QuestionSet:
    """The questions of a test. `recorded` has the earlier score of each, or None where there is none to compare."""

    task: Task
    recorded: tuple[RecordedScore | None, ...]
    warnings: tuple[str, ...]

    @property
    def pairs(self) -> int:
        return sum(score is not None for score in self.recorded)


def choose_questions(shipped: ShippedPrompt, source: str | None, sheet: SheetOptions, has_floor: bool) -> QuestionSet:
    """Choose the held-out questions. With a floor, a sheet that has under half of them is asked whole."""
    record = shipped.record
    has_references = record.scores_by_digest or (shipped.questions and not source)
    if record.needs_references and not (record.questions and has_references):
        raise BadInput(
            f"{shipped.folder} was measured with no labels, and this test needs the baseline's answers. Test the "
            "folder of a finished run, and name no sheet."
        )
    if not record.questions and not has_floor:
        raise BadInput(
            f"{shipped.folder} has no held-out scores to compare with. Give a sheet and --min-accuracy. If the run "
            "folder has scores for this prompt, you can also test that folder, or export the prompt from it again."
        )
    task = _task(shipped, source, sheet)
    own, cells = shipped.prompt_file, task.questions[0].fields
    if own and cells and (missing := [name for name in own.file.variables if name not in cells]):
        raise BadInput(f"{own.file_name} now has the variable {missing[0]}. Name a sheet that has that column.")
    for question in task.questions if own else ():
        check_saved_settings(Passthrough.among(question.fields).settings, shipped.folder)
    held_out = [question for question in task.questions if question.id in record.questions]
    if record.scores_by_digest:
        held_out, changed = [replace(each, answer=record.questions[each.id].gold) for each in held_out], []
    else:
        changed = [question for question in held_out if gold_digest(question) != record.questions[question.id].gold]
    # With no labels, other questions have nothing to agree with.
    takes_others = has_floor and not record.needs_references
    comparable = {question.id for question in held_out} - {question.id for question in changed}
    warnings = list(_differences(record, task, held_out, changed))
    if len(comparable) < min(FEWEST_FOR_A_VERDICT, len(record.questions)):
        if not takes_others:
            fix = "" if record.needs_references else ", or test this one against --min-accuracy"
            too_few = f"That leaves {len(comparable)} to compare, which is too few. Give the sheet that was swept{fix}."
            raise BadInput(" ".join([*warnings, too_few]))
        comparable = set()
        warnings.append("Too few scores can be compared, so only --min-accuracy is tested.")
    if not takes_others:
        asked = [question for question in held_out if question.id in comparable]
    elif 2 * len(held_out) > len(record.questions):
        asked = held_out
    elif not (asked := _without_demos(task.questions, shipped)):
        raise BadInput(f"Every question in {task.name} is one of the prompt's own demos. Give other questions.")
    # In the order of a hash, so that a test which is cut short has asked a random sample.
    asked.sort(key=lambda question: question.id)
    recorded = tuple(record.questions[each.id] if each.id in comparable else None for each in asked)
    return QuestionSet(replace(task, questions=tuple(asked)), recorded, tuple(warnings))


def _task(shipped: ShippedPrompt, source: str | None, given: SheetOptions) -> Task:
    """Load the questions. A folder never says which file to read, as anyone may have written it."""
    record, kind = shipped.record, shipped.kind
    if source is None and shipped.questions:
        if flags := given.flags_given():
            raise BadInput(f"{flags[0]} is for reading a sheet. Name the sheet after the folder, or drop the flag.")
        return Task(record.source, kind, shipped.questions)
    if source is None:
        if record.dataset not in DATASETS:
            swept = f"It was measured on {record.source}." if record.source else ""
            raise BadInput(f"{shipped.folder} holds no questions, so name your sheet or log after it. {swept}".rstrip())
        source = record.dataset
    place, own = locate(source, given), shipped.prompt_file
    if own and own.file.is_from_a_log and not isinstance(place, Dataset) and (log := read_log(place, given.encoding)):
        if not (questions := questions_for(log, own.original)):
            raise BadInput(f"No call in {source} was made with the prompt that was swept. Name the log that was.")
        return Task(place.stem, kind, tuple(questions))
    is_sheet = not isinstance(place, Dataset)
    options = _as_swept(shipped, given) if is_sheet else replace(given, no_labels="no_labels" in record.sheet)
    task = load_task(source, options)
    if task.kind != kind and is_sheet and not given.kind:
        task = load_task(source, replace(options, kind=kind))
    if task.kind != kind:
        raise BadInput(f'The prompt gives answers of the kind "{kind}", and those in {task.name} are "{task.kind}".')
    return task


def _as_swept(shipped: ShippedPrompt, given: SheetOptions) -> SheetOptions:
    """The options that the sweep read its sheet with, overridden by those that are given now."""
    known = {name: value for name, value in shipped.record.sheet.items() if name in vars(SheetOptions())}
    options = SheetOptions(**known | given.as_given())
    # A question is known by the variables that it was swept with, in their order then.
    return (
        options.with_variables(own.original.variables, own.replies, own.original.data_variables)
        if (own := shipped.prompt_file)
        else options
    )


def _differences(
    record: HoldoutRecord, task: Task, held_out: Sequence[Question], changed: Sequence[Question]
) -> Iterator[str]:
    if lacking := len(record.questions) - len(held_out):
        yield f"{task.name} lacks {lacking:,} of the {counted(len(record.questions), 'held-out question')}."
    if changed:
        yield (
            f"The gold answer has changed since the sweep for {counted(len(changed), 'question')}, whose recorded "
            f"score is therefore not compared: {listed([quoted(question.text) for question in changed], 3)}."
        )


def _without_demos(questions: Sequence[Question], shipped: ShippedPrompt) -> list[Question]:
    if shipped.prompt_file:
        return PromptFileTemplate(shipped.prompt_file).without_demos(questions)
    shown = transcript(shipped.request)
    return [
        question
        for question in questions
        if f"### user\n{question.text}\n\n###" not in shown and f"Q: {question.text}\nA:" not in shown
    ]
