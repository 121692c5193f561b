"""Running one cell: a sweep whose held-out questions the experiments' prompts also answer."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial

from programs.auto_cot import TooFewDemos
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.files import write_atomically
from stepdial.models.failures import BudgetSpent
from stepdial.models.probing import active_neurons
from strategies.writing import NothingWritten
from sweeps.callback import Callback, PlanSummary
from sweeps.evaluate.evaluator import Evaluator
from sweeps.evaluate.scoreboard import Scoreboard
from sweeps.evaluate.task import EvalTask
from sweeps.findings.findings import Findings
from sweeps.models import Models
from sweeps.paper import rows
from sweeps.paper.ablation import Ablation
from sweeps.paper.conditions import WrittenCondition, write_conditions
from sweeps.paper.grid import Grid
from sweeps.paper.optimism import optimism
from sweeps.paper.sizing import Sized
from sweeps.planning.whole_range import dials_of
from sweeps.runs import tables
from sweeps.runs.cautions import chance_of
from sweeps.runs.paper_result import ActivationsRow, ModelNameRow, ScoredCell
from sweeps.runs.results import Finished, json_lines, spent_row
from sweeps.space.dials.steps import at_length
from sweeps.space.prompts import Prompt, PromptBook
from sweeps.sweep import Host, open_book, sweep


class _CellCallback(Callback):
    """Shows one cell's progress as part of the whole.

    `regraded` replies are bought in the search and graded again after it. They take no time, so they count once.
    """

    def __init__(self, whole: Callback, title: str, replies_later: int, knows_pace: bool) -> None:
        self._whole, self._title, self.replies_later, self._knows_pace = whole, title, replies_later, knows_pace
        self.regraded, self.has_searched, self._lock = 0, False, threading.Lock()

    def planned(self, summary: PlanSummary) -> None:
        """The whole is planned before a model is loaded, but a cell's sweep has measured it."""
        if not self._knows_pace:
            self._whole.planned(replace(summary, lines=(), notes=()))

    def stage(self, doing: str) -> None:
        self._whole.stage(f"{self._title}: {doing[0].lower()}{doing[1:]}")

    def drafted(self, tries: int) -> None:
        self._whole.drafted(tries)

    def written(self) -> None:
        self._whole.written()

    def expect(self, replies_left: int) -> None:
        self._whole.expect(max(replies_left - self.regraded, 0) + self.replies_later)

    def advance(self, replayed: bool) -> None:
        with self._lock:
            is_regraded = replayed and self.has_searched and self.regraded > 0
            self.regraded -= is_regraded
        if not is_regraded:
            self._whole.advance(replayed)

    def tick(self) -> None:
        self._whole.tick()

    def waiting(self, cause: str | None) -> None:
        self._whole.waiting(cause)

    def note(self, text: str) -> None:
        self._whole.note(text)


class CellRun:
    def __init__(self, grid: Grid, sized: Sized, models: Models, callback: Callback, replies_later: int) -> None:
        self._grid, self._cell, self._models = grid, sized.cell, models
        self._ablation = Ablation(models.model.exact_token_counter)
        settings, out = grid.order.sweep_of(sized.cell.model, sized.search, sized.holdout), grid.folder
        self._settings = replace(
            settings, dials=(*settings.dials, self._ablation), out=out.sweep_folder(sized.cell.name)
        )
        self._callback = _CellCallback(callback, sized.cell.name, replies_later, grid.summary.seconds_a_reply > 0)
        self._replies_later = replies_later
        self._budget = sized.budget(models.ledger)
        search, holdout = sized.cell.swept.splits.take(sized.search, sized.holdout)
        self._search, self._holdout = (
            Scoreboard("search", search),
            Scoreboard("holdout", holdout, is_paired=not grid.order.as_the_paper),
        )
        self._finished: Finished | None = None
        self._books: dict[EvalTask, PromptBook] = {}
        self._written: dict[str, WrittenCondition] = {}
        self._activations: ActivationsRow | None = None
        self._warnings: list[str] = []
        self._stopped_by: str | None = None

    def run(self) -> ScoredCell:
        """A stop leaves the row partly filled."""
        with self._noting_a_stop():
            if self._cell.needs_sweep:
                self._sweep()
            elif self._cell.conditions:
                self._ask("Measuring the prompts", self._write(None), self._holdout)
            if "activations" in self._cell.experiments and not self._stopped_by:
                self._activations = self._look_inside(self._book("swept"))
        self._save_prompts_and_answers()
        return self._row()

    @contextmanager
    def _noting_a_stop(self) -> Iterator[None]:
        try:
            yield
        except BudgetSpent as spent:
            self._stopped_by = spent.cap
        except (BadInput, TooFewDemos, NothingWritten) as error:
            # These are faults of this source with this model, and asking again would not mend them.
            if len(self._grid.sized) == 1:
                raise
            self._stopped_by = "error"
            self._warnings.append(f"It could not be finished. {error}")

    def _sweep(self) -> None:
        further = max(len(self._cell.conditions) - 2, 0)
        a_prompt = len(self._holdout.questions) * self._settings.repeats
        self._callback.replies_later += further * a_prompt
        self._callback.regraded = 2 * a_prompt * self._grid.order.as_the_paper
        host = Host(self._models, self._budget, self._after_the_search)
        self._finished = sweep(self._cell.swept, self._settings, self._callback, host)
        self._stopped_by = self._stopped_by or self._finished.findings.stopped_by

    def _after_the_search(self, swept: Findings) -> list[Prompt]:
        assert swept.book is not None
        self._books[self._cell.swept], self._holdout = swept.book.branch(), swept.holdout
        self._callback.replies_later, self._callback.has_searched = self._replies_later, True
        # Out of its dollars, the search leaves some to compare its leader with. Other caps leave nothing.
        if swept.stopped_by in (None, "cost"):
            with self._noting_a_stop():
                return self._write(swept)
        return []

    def _write(self, swept: Findings | None) -> list[Prompt]:
        conditions, lengths = self._cell.conditions, rows.best_lengths(swept)
        with_auto = any(condition.demos == "auto" for condition in conditions.values())
        self._callback.stage("Writing the prompts" + ", and having the model write Auto-CoT's demos" * with_auto)
        self._written = write_conditions(conditions, self._book, lengths, self._ablation, self._warnings)
        return [each.prompt for each in self._written.values()]

    def _book(self, demos: str) -> PromptBook:
        task = self._cell.subjects[demos]
        if task not in self._books:
            book = self._books[task] = open_book(task, dials_of(self._settings), self._models, self._callback)
            if task.auto_cot and len(book.base) < (wanted := task.splits.wanted_demos):
                self._warnings.append(
                    f"Auto-CoT made {len(book.base)} of {wanted} demos: in the other clusters no rationale that was "
                    "tried passed its limits."
                )
        return self._books[task]

    def _ask(self, stage: str, prompts: list[Prompt], board: Scoreboard, more_work: int = 0) -> None:
        """For prompts that no search chooses among."""
        task, repeats = self._cell.swept, self._settings.repeats
        cells = [(prompt, question) for prompt in dict.fromkeys(prompts) for question in range(len(board.questions))]
        self._callback.stage(stage)
        self._callback.expect(len(cells) * repeats + more_work)
        if cap := Evaluator(task, self._models, self._budget, repeats, self._callback).evaluate(board, cells):
            raise BudgetSpent(cap)

    def _look_inside(self, book: PromptBook) -> ActivationsRow:
        """On the search questions: nothing is chosen here, and a sweep has already bought these replies."""
        model, board, longest = self._models.model, self._search, max(self._settings.lengths)
        prompts = [book.baseline, book.enter(at_length(longest))[0]]
        self._ask("Counting active neurons", prompts, board, more_work=len(prompts) * len(board.questions))
        replies = [{q: graded.reply for q, repeat, graded in board.rows(prompt) if not repeat} for prompt in prompts]
        run = self._cell.swept.template.run
        short, long = (
            [(model.preview(partial(run, prompt.program, board.questions[q])), reply) for q, reply in own.items()]
            for prompt, own in zip(prompts, replies, strict=True)
        )
        key = f"activations {digest([model.identity, [prompt.fingerprint for prompt in prompts], replies])}"
        counted = active_neurons(model, short, long, self._tick, self._models.store, key)
        return ActivationsRow.model_validate({"steps": {"short": 0, "long": longest}, **counted})

    def _tick(self) -> None:
        self._callback.advance(replayed=False)
        self._callback.tick()
        self._models.ledger.check_time(0.0)

    def _save_prompts_and_answers(self) -> None:
        out, file, conditions = self._grid.folder.path, f"{self._cell.name}.jsonl", self._cell.conditions
        if not self._written or (self._stopped_by and (out / "answers" / file).exists()):
            return
        prompts = (
            {
                "name": name,
                "label": conditions[name].label,
                "demos": [tables.demo_row(demo) for demo in each.prompt.demos],
                "request": each.prompt.request,
                "changes": [asdict(change) for change in each.changes],
            }
            for name, each in self._written.items()
        )
        answers = (
            row | {"prompt": name, "steps": each.steps}
            for name, each in self._written.items()
            for row in tables.graded_rows([each.prompt], [self._holdout])
        )
        write_atomically(out / "prompts" / file, json_lines(prompts))
        write_atomically(out / "answers" / file, json_lines(answers))

    def _row(self) -> ScoredCell:
        cell, models, order, board = self._cell, self._models, self._grid.order, self._holdout
        task, model, swept = cell.swept, models.model, self._finished.findings if self._finished else None
        warnings = [*rows.sweep_warnings(self._finished), *self._warnings, *rows.cautions(self._written, board)]
        return ScoredCell(
            name=cell.name,
            source=task.name,
            dataset=task.dataset,
            kind=task.kind,
            chance=round(chance_of(task.splits), 6),
            questions=task.identity()["questions"],
            model=ModelNameRow(name=model.name, identity=model.identity, description=model.description),
            experiments=list(cell.experiments),
            stopped_by=self._stopped_by,
            search=len(self._search.questions) if cell.needs_sweep or "activations" in cell.experiments else 0,
            holdout=len(board.questions) if cell.conditions else 0,
            demos="auto" if task.auto_cot else "file" if order.demos else "manual",
            writer=models.writer_name,
            decoding=models.decoding(task.template, task.splits.demos, model),
            sweep=rows.sweep_row(self._finished),
            tables=rows.experiment_tables(cell, self._written, board),
            optimism=optimism(task, swept, self._written, board) if order.as_the_paper else None,
            activations=self._activations,
            warnings=list(dict.fromkeys(warnings)),
            notes=list(dict.fromkeys([*task.notes, *cell.notes, *(swept.notes if swept else ())])),
            spent=spent_row(models.ledger.spent),
            scores=rows.scores(swept, self._written, board),
            clusters={"search": self._search.clusters, "holdout": board.clusters},
        )
