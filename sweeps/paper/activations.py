"""Counting the neurons that are active in a run's replies to its base demos and to its longest."""

from contextlib import ExitStack
from functools import partial

from stepdial.digest import digest
from stepdial.models.ledger import Ledger
from stepdial.models.probing import Exchanges, active_neurons
from stepdial.models.store import open_store
from sweeps.callback import Callback
from sweeps.models import Models
from sweeps.paper.scores import Measured
from sweeps.runs.paper_result import ActivationsRow
from sweeps.runs.result import PromptRow
from sweeps.space.candidate import Candidate
from sweeps.space.dial import Parts


def activations(run: Measured, callback: Callback, clock: Ledger) -> ActivationsRow | None:
    """Count the active neurons by reading the stored replies again. None if the run lacks them at either end."""
    task, settings, phase = run.job.task, run.job.settings, "search" if run.job.searches else "holdout"
    longest, questions = max(settings.lengths), {question.id: question for question in task.splits.search_order}
    ends = [end for end in (run.prompt(Candidate()), run.prompt(Candidate(steps=longest))) if end and not end.ruled_out]
    if len(ends) < 2:
        return None
    answers = ([row for row in run.answers[phase, end.name] if not row["repeat"]] for end in ends)
    replies = [{row["question_id"]: row["reply"] for row in own} for own in answers]

    def exchanges(prompt: PromptRow, own: dict[str, str]) -> Exchanges:
        program = task.template.program(Parts(run.demos(prompt), {}), models.model)
        return [(models.model.preview(partial(task.template.run, program, questions[q])), own[q]) for q in own]

    def tick() -> None:
        callback.advance(replayed=False)
        callback.tick()
        clock.check_time(0.0)

    callback.stage(f"{run.job.name}: counting active neurons")
    callback.expect(sum(map(len, replies)))
    with ExitStack() as closing:
        models = Models(settings, closing.enter_context(open_store(settings.storage)), clock, closing, dry_run=False)
        key = (
            f"activations {digest([models.model.identity, [run.saved[end.name]['request'] for end in ends], replies])}"
        )
        short, long = map(exchanges, ends, replies)
        counted = active_neurons(models.model, short, long, tick, models.store, key)
    return ActivationsRow.model_validate({"steps": {"short": 0, "long": longest}, **counted})
