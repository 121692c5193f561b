"""Running one cell: its sweep, then the experiments' prompts on the held-out questions."""

from __future__ import annotations

from dataclasses import asdict, replace
from functools import partial
from typing import Any

from programs.auto_cot import TooFewDemos
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.files import write_atomically
from stepdial.models.failures import BudgetSpent
from stepdial.models.probing import active_neurons
from strategies.writing import NothingWritten
from sweeps.candidates.dials.steps import at_length
from sweeps.candidates.prompts import Prompt, PromptBook
from sweeps.models import Models
from sweeps.paper import rows
from sweeps.paper.ablation import Ablation
from sweeps.paper.conditions import WrittenCondition, write_conditions
from sweeps.paper.grid import Grid
from sweeps.paper.optimism import optimism
from sweeps.paper.sizing import Sized
from sweeps.paper.stages import StagedBudget
from sweeps.planning.whole_range import dials_of
from sweeps.runs import tables
from sweeps.runs.results import Finished, json_lines, spent_row
from sweeps.scoring.evaluation import Evaluator
from sweeps.scoring.scoreboard import Scoreboard
from sweeps.scoring.subject import Subject
from sweeps.sweep import open_book, sweep
from sweeps.verdict.cautions import chance_of
from sweeps.verdict.findings import Findings
from sweeps.watcher import Watcher


class _Part(Watcher):
    """Shows one cell's progress as part of the whole."""

    def __init__(self, whole: Watcher, title: str, replies_later: int) -> None:
        self._whole, self._title, self.replies_later = whole, title, replies_later

    def stage(self, doing: str) -> None:
        self._whole.stage(f"{self._title}: {doing[0].lower()}{doing[1:]}")

    def drafted(self, tries: int) -> None:
        self._whole.drafted(tries)

    def expect(self, replies_left: int) -> None:
        self._whole.expect(replies_left + self.replies_later)

    def advance(self, replayed: bool) -> None:
        self._whole.advance(replayed)

    def tick(self) -> None:
        self._whole.tick()

    def waiting(self, cause: str | None) -> None:
        self._whole.waiting(cause)

    def note(self, text: str) -> None:
        self._whole.note(text)


class CellRun:
    def __init__(self, grid: Grid, sized: Sized, models: Models, watcher: Watcher, replies_later: int) -> None:
        order, out = grid.order, grid.folder
        self._has_neighbours, self._file = len(grid.sized) > 1, f"{sized.cell.name}.jsonl"
        self._order, self._cell, self._models, self._out = order, sized.cell, models, out
        self._ablation = Ablation(models.model.exact_token_counter)
        self._settings = replace(
            order.settings,
            dials=(*order.settings.dials, self._ablation),
            model=sized.cell.model,
            steps=order.lengths,
            search=sized.search,
            holdout=sized.holdout,
            exhaustive=True,
            finalists=2,
            out=grid.sweep_folder(sized.cell),
        )
        self._watcher = _Part(watcher, sized.cell.name, replies_later)
        self._budget = StagedBudget(models.ledger, sized)
        search, holdout = sized.cell.swept.splits.take(sized.search, sized.holdout)
        self._search, self._holdout = Scoreboard("search", search), Scoreboard("holdout", holdout)
        self._finished: Finished | None = None
        self._swept: Findings | None = None
        self._books: dict[Subject, PromptBook] = {}
        self._written: dict[str, WrittenCondition] = {}
        self._activations: dict[str, Any] | None = None
        self._warnings: list[str] = []

    def run(self) -> dict[str, Any]:
        """The cell's row of `result.json`, with each question's score besides. A stop leaves it partly filled."""
        stopped_by: str | None = None
        try:
            self._measure()
        except BudgetSpent as spent:
            stopped_by = spent.cap
        except (BadInput, TooFewDemos, NothingWritten) as error:
            # These are faults of this source with this model, and asking again would not mend them.
            if not self._has_neighbours:
                raise
            stopped_by = "error"
            self._warnings.append(f"It could not be finished. {error}")
        stopped_by = stopped_by or (self._swept.stopped_by if self._swept else None)
        if not (stopped_by and (self._out / "answers" / self._file).exists()):
            self._save_prompts_and_answers()
        return self._row(stopped_by)

    def _measure(self) -> None:
        cell = self._cell
        if cell.needs_sweep:
            self._sweep()
        if cell.conditions:
            with_auto = any(condition.demos == "auto" for condition in cell.conditions.values())
            self._watcher.stage("Writing the prompts" + ", and having the model write Auto-CoT's demos" * with_auto)
            lengths = rows.best_lengths(self._swept)
            self._written = write_conditions(cell.conditions, self._book, lengths, self._ablation, self._warnings)
            self._ask("Measuring the prompts", [each.prompt for each in self._written.values()], self._holdout)
        if "activations" in cell.experiments:
            self._activations = self._look_inside(self._book("swept"))

    def _sweep(self) -> None:
        after = max(len(self._cell.conditions) - 2, 0) * len(self._holdout.questions) * self._settings.repeats
        self._watcher.replies_later += after
        self._finished = sweep(self._cell.swept, self._settings, self._watcher, self._models, self._budget)
        self._watcher.replies_later -= after
        self._budget.release_all()
        swept = self._swept = self._finished.findings
        if swept.book:
            self._books[self._cell.swept] = swept.book
        # Out of its dollars, the search leaves some to compare its leader with. Other caps leave nothing.
        if swept.stopped_by and not (swept.stopped_by == "cost" and swept.ranked):
            raise BudgetSpent(swept.stopped_by)  # type: ignore[arg-type]

    def _book(self, demos: str) -> PromptBook:
        subject = self._cell.subjects[demos]
        if subject not in self._books:
            book = self._books[subject] = open_book(subject, dials_of(self._settings), self._models, self._watcher)
            if subject.auto_cot and len(book.base) < (wanted := subject.splits.wanted_demos):
                self._warnings.append(
                    f"Auto-CoT made {len(book.base)} of {wanted} demos: in the other clusters no rationale that was "
                    "tried passed its limits."
                )
        return self._books[subject]

    def _ask(self, stage: str, prompts: list[Prompt], board: Scoreboard, more_work: int = 0) -> None:
        subject, repeats = self._cell.swept, self._settings.repeats
        cells = [(prompt, question) for prompt in dict.fromkeys(prompts) for question in range(len(board.questions))]
        self._watcher.stage(stage)
        self._watcher.expect(len(cells) * repeats + more_work)
        evaluator = Evaluator(subject, self._models.model, self._budget, repeats, self._watcher, subject.scorer.reader)
        if cap := evaluator.measure(board, cells):
            raise BudgetSpent(cap)

    def _look_inside(self, book: PromptBook) -> dict[str, Any]:
        """On the search questions: nothing is chosen here, and a sweep has already bought these replies."""
        model, board, longest = self._models.model, self._search, max(self._order.lengths)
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
        return {"steps": {"short": 0, "long": longest}, **counted}

    def _tick(self) -> None:
        self._watcher.advance(replayed=False)
        self._watcher.tick()
        self._models.ledger.check_time(0.0)

    def _save_prompts_and_answers(self) -> None:
        if not self._written:
            return
        file, conditions = self._file, self._cell.conditions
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
        write_atomically(self._out / "prompts" / file, json_lines(prompts))
        write_atomically(self._out / "answers" / file, json_lines(answers))

    def _row(self, stopped_by: str | None) -> dict[str, Any]:
        cell, models, swept, board = self._cell, self._models, self._swept, self._holdout
        subject, model = cell.swept, models.model
        warnings = [*rows.sweep_warnings(self._finished), *self._warnings, *rows.cautions(self._written, board)]
        return {
            "name": cell.name,
            "source": subject.name,
            "dataset": subject.dataset,
            "kind": subject.kind,
            "chance": round(chance_of(subject.splits), 6),
            "questions": subject.identity()["questions"],
            "model": {"name": model.name, "identity": model.identity, "description": model.description},
            "experiments": list(cell.experiments),
            "stopped_by": stopped_by,
            "search": len(self._search.questions) if cell.needs_sweep or "activations" in cell.experiments else 0,
            "holdout": len(board.questions) if cell.conditions else 0,
            "demos": "auto" if subject.auto_cot else "file" if self._order.demos else "manual",
            "writer": models.writer_name,
            "decoding": models.decoding(subject.template, subject.splits.demos, model),
            "sweep": rows.sweep_row(self._finished),
            "tables": rows.experiment_tables(cell, self._written, board),
            "flattery": optimism(subject, swept, self._written, board) if self._order.as_the_paper else None,
            "activations": self._activations,
            "warnings": list(dict.fromkeys(warnings)),
            "notes": list(dict.fromkeys([*subject.notes, *cell.notes, *(swept.notes if swept else ())])),
            "spent": spent_row(models.ledger.spent).as_data(),
            "scores": rows.scores(swept, self._written, board),
        }
