"""`stepdial paper` from start to end: sweep each run, read its folder, judge the claims and write the result."""

import json
from contextlib import nullcontext, suppress
from dataclasses import asdict

from stepdial.errors import StepdialError
from stepdial.files import write_atomically, write_json
from stepdial.models.failures import BudgetSpent
from strategies.registry import resolve
from sweeps.callback import Callback
from sweeps.paper import rows
from sweeps.paper.activations import activations
from sweeps.paper.claims import judge
from sweeps.paper.contrasts import ScoredRun
from sweeps.paper.dials import WITHOUT_AUTO_COT
from sweeps.paper.experiments import EXPERIMENTS
from sweeps.paper.optimism import optimism
from sweeps.paper.scores import Measured
from sweeps.paper.setup import Paper, PaperRun
from sweeps.runs.cautions import caps_passed, chance_of
from sweeps.runs.files import FORMAT, Run
from sweeps.runs.folder import keep_outdated_paper, locked
from sweeps.runs.paper_result import ExperimentRow, ModelNameRow, PaperResult, PaperSettingsRow
from sweeps.runs.result import CapsRow, SpentRow
from sweeps.runs.results import json_lines, made


def run_paper(paper: Paper, callback: Callback) -> PaperResult:
    """Run every sweep and write the result after each. Calling it again resumes."""
    done: dict[PaperRun, ScoredRun] = {}
    is_shared = paper.options.settings.storage is not None

    def save(stopped_by: str | None, *, with_report: bool = True) -> PaperResult:
        result = _result(paper, [done[job] for job in paper.batch.setups if job in done], stopped_by)
        with locked(paper.folder, wait=True) if is_shared else nullcontext():
            _write(paper, result, with_report)
        return result

    def on_finished(job: PaperRun) -> None:
        run = Measured(job, Run(paper.folder / "runs" / job.name))
        row = done[job] = _row(paper, run)
        for kind, lines in (("prompts", rows.prompt_lines(run)), ("answers", rows.answer_lines(run))):
            if run.conditions:
                write_atomically(paper.folder / kind / f"{job.name}.jsonl", json_lines(lines))
        if "activations" in job.experiments and not row.stopped_by:
            done[job] = row.model_copy(update={"activations": activations(run, callback, paper.batch.clock)})
        save(None, with_report=False)

    # Workers may share a folder, so they lock it only to write.
    with nullcontext() if is_shared else locked(paper.folder):
        keep_outdated_paper(paper.folder)
        if not paper.is_affordable:
            return save("caps")
        save(None, with_report=False)
        try:
            paper.batch.run(callback, on_finished)
        except BudgetSpent as spent:
            return save(spent.cap)
        except BaseException as error:
            # The first error is the one to show, and a full disk would fail here too.
            with suppress(StepdialError):
                save("interrupt" if isinstance(error, KeyboardInterrupt) else "error")
            raise
        callback.stage("Writing the report")
        return save(None)


def _row(paper: Paper, run: Measured) -> ScoredRun:
    job, task, result, batch = run.job, run.job.task, run.result, paper.batch
    # The run's notes tell which prompts were left out, and Auto-CoT's all have one reason.
    notes = [note[max(note.find(WITHOUT_AUTO_COT), 0) :] for note in result.notes]
    warnings = [
        *(warning for warning in result.warnings if "past its cap" not in warning),  # That is said of the whole.
        *(note for note in notes if "left out" in note and note not in task.notes),
        *rows.cautions(run),
        *([f"It could not be finished. {batch.errors[job]}"] if job in batch.errors else ()),
    ]
    scores = {name: run.scores(prompt, "holdout") for name, prompt in run.conditions.items()}
    return ScoredRun(
        name=job.name,
        source=task.name,
        dataset=task.dataset,
        kind=task.kind,
        chance=round(chance_of(task.splits), 6),
        questions=task.identity()["questions"],
        model=ModelNameRow(**result.model.as_data()),
        experiments=list(job.experiments),
        stopped_by=batch.stopped_by[job],
        search=result.settings.search if job.conditions else result.settings.holdout,
        holdout=result.settings.holdout if job.conditions else 0,
        demos="auto" if task.auto_cot else "file" if paper.options.demos else "manual",
        writer=result.settings.writer,
        decoding=result.settings.decoding,
        sweep=rows.sweep_row(run),
        tables=rows.experiment_tables(run),
        optimism=optimism(run) if paper.options.as_the_paper else None,
        activations=None,
        warnings=list(dict.fromkeys(warnings)),
        notes=[note for note in notes if note not in warnings],
        spent=result.spent,
        scores=scores | {str(steps): run.scores(prompt, "search") for steps, prompt in run.lengths.items()},
        groups=run.groups,
    )


def _result(paper: Paper, runs: list[ScoredRun], stopped_by: str | None) -> PaperResult:
    options, settings, batch, notes = paper.options, paper.options.settings, paper.batch, list(paper.notes)
    stopped_by = stopped_by or next((run.stopped_by for run in runs if run.stopped_by), None)
    if stopped_by in ("calls", "cost"):
        search, holdout = max(run.search or run.holdout for run in runs), max(run.holdout or run.search for run in runs)
        notes.append(
            f"A higher cap alone would plan more questions. To finish these, add --search {search} --holdout {holdout}."
        )
    return PaperResult(
        format=FORMAT,
        experiment=options.experiment,
        id=paper.id,
        account=paper.account,
        protocol="paper" if options.as_the_paper else "held-out",
        complete=len(runs) == len(batch.setups) and not stopped_by,
        stopped_by=stopped_by,
        findings=judge(options.experiments, runs, held_out=not options.as_the_paper),
        experiments=[ExperimentRow(name=name, **vars(EXPERIMENTS[name])) for name in paper.experiments],
        runs=list(runs),
        skipped=paper.skipped,
        warnings=list(caps_passed(batch.spent, batch.caps, batch.spent_before)),
        notes=notes,
        spent=SpentRow(**asdict(batch.spent)),
        settings=PaperSettingsRow(
            lengths=list(options.lengths),
            reader=options.reader,
            repeats=settings.repeats,
            seed=settings.seed,
            strategies=list(resolve(settings.strategies)),
            reasoning_effort=next(iter(settings.crossed), None),
            caps=CapsRow(**asdict(batch.caps)),
        ),
        made=made(),
    )


def _write(paper: Paper, result: PaperResult, with_report: bool) -> None:
    """Write the result, unless the folder holds one that got further."""
    from sweeps.report import write_paper_report

    file = paper.folder / "result.json"
    with suppress(OSError, ValueError):
        earlier = json.loads(file.read_bytes())
        if not result.complete and (earlier["complete"] or (earlier["cells"] and not result.runs)):
            result.notes.append(f"{paper.folder} still holds the result of an earlier run, which got further.")
            return
    write_json(file, result.as_data())
    if with_report:
        write_paper_report(paper.folder)
