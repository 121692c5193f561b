"""Running one cell: its sweep, then the experiments' prompts on the held-out questions."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from typing import Any

from programs.auto_cot import TooFewDemos
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.files import write_atomically
from stepdial.models.failures import BudgetSpent
from strategies.writing import NothingWritten
from sweeps.candidates.prompts import Prompt, PromptBook
from sweeps.candidates.task_subject import TaskSubject
from sweeps.models import Models
from sweeps.paper import rows
from sweeps.paper.conditions import ArmWriter, Written, ZeroShotSubject
from sweeps.paper.grid import Grid
from sweeps.paper.optimism import flattery
from sweeps.paper.sizing import Sized
from sweeps.paper.stages import StagedBudget
from sweeps.runs import tables
from sweeps.runs.results import json_lines, spent_row
from sweeps.scoring.evaluation import Evaluator, Scoreboard
from sweeps.settings import TEMPLATE
from sweeps.sweep import sweep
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

    def note(self, text: str) -> None:
        self._whole.note(text)


class CellRun:
    def __init__(self, grid: Grid, sized: Sized, models: Models, watcher: Watcher, replies_later: int) -> None:
        order, out = grid.order, grid.folder
        self._has_neighbours, self._file = len(grid.sized) > 1, f"{sized.cell.name}.jsonl"
        self._order, self._cell, self._models, self._out = order, sized.cell, models, out
        self._settings = replace(
            order.settings,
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
        self._swept: Findings | None = None
        self._written: dict[str, Written] = {}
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
        writer = ArmWriter(cell, self._settings, self._models, self._swept.book if self._swept else None, self._watcher)
        self._warnings = writer.warnings
        if cell.arms:
            with_auto = any(arm.demos == "auto" for arm in cell.arms.values())
            self._watcher.stage("Writing the prompts" + ", and having the model write Auto-CoT's demos" * with_auto)
            self._written = writer.write_all(rows.best_lengths(self._swept))
            self._ask_the_arms()
        if "activations" in cell.experiments:
            self._activations = self._look_inside(writer.book("swept"))

    def _sweep(self) -> None:
        after = max(len(self._cell.arms) - 2, 0) * len(self._holdout.questions) * self._settings.repeats
        self._watcher.replies_later += after
        self._swept = sweep(self._cell.swept, self._settings, self._watcher, self._models, self._budget)
        self._watcher.replies_later -= after
        self._budget.release_all()
        # Out of its dollars, the search leaves some to compare its leader with. Other caps leave nothing.
        if self._swept.stopped_by and not (self._swept.stopped_by == "cost" and self._swept.ranked):
            raise BudgetSpent(self._swept.stopped_by)  # type: ignore[arg-type]

    def _ask_the_arms(self) -> None:
        self._watcher.stage("Measuring the prompts")
        with_demos = list(dict.fromkeys(each.prompt for each in self._written.values() if each.prompt.demos))
        without = [each.prompt for each in self._written.values() if not each.prompt.demos]
        self._watcher.expect(len(with_demos + without) * len(self._holdout.questions) * self._settings.repeats)
        self._ask(self._cell.swept, with_demos, self._holdout)
        self._ask(ZeroShotSubject(self._cell.swept, self._models.model), without, self._holdout)

    def _ask(self, subject: TaskSubject, prompts: list[Prompt], board: Scoreboard) -> None:
        evaluator = Evaluator(subject, self._models.model, self._budget, self._settings.repeats, self._watcher)
        if cap := evaluator.measure(board, [(prompt, q) for prompt in prompts for q in range(len(board.questions))]):
            raise BudgetSpent(cap)

    def _look_inside(self, book: PromptBook) -> dict[str, Any]:
        """On the search questions: nothing is chosen here, and a sweep has already bought these replies."""
        from stepdial.models.embedded.activations import measure_activations

        model, subject, board, longest = self._models.model, self._cell.swept, self._search, max(self._order.lengths)
        assert model.embedded is not None
        prompts = [book.baseline, book.for_length(longest, None)[0]]
        self._watcher.stage("Counting active neurons")
        self._watcher.expect(len(prompts) * len(board.questions) * (self._settings.repeats + 1))
        self._ask(subject, prompts, board)
        replies = [{q: graded.reply for q, repeat, graded in board.rows(prompt) if not repeat} for prompt in prompts]
        # It takes minutes, so it is kept with the replies that it follows from.
        key = f"activations {digest([model.identity, [prompt.fingerprint for prompt in prompts], replies])}"
        if not (stored := self._models.store.recall(key)):
            short, long = (
                [(subject.request_for(prompt.preview, board.questions[q]), reply) for q, reply in own.items()]
                for prompt, own in zip(prompts, replies, strict=True)
            )
            stored = [json.dumps(measure_activations(model.embedded, short, long, self._tick))]
            self._models.store.remember(key, stored[0])
        return {"steps": {"short": 0, "long": longest}, **json.loads(stored[0])}

    def _tick(self) -> None:
        self._watcher.advance(replayed=False)
        self._watcher.tick()
        self._models.ledger.check_time(0.0)

    def _save_prompts_and_answers(self) -> None:
        if not self._written:
            return
        file, arms = self._file, self._cell.arms
        prompts = (
            {
                "name": name,
                "label": arms[name].label,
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
        warnings = [*rows.sweep_warnings(swept), *self._warnings, *rows.cautions(self._written, board)]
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
            "holdout": len(board.questions) if cell.arms else 0,
            "demos": "auto" if subject.auto_cot else "file" if self._order.demos else "manual",
            "writer": models.writer.name if models.writer else TEMPLATE,
            "decoding": models.decoding(subject, model),
            "sweep": rows.sweep_row(swept),
            "tables": rows.experiment_tables(cell, self._written, board),
            "flattery": flattery(subject, swept, self._written, board) if self._order.as_the_paper else None,
            "activations": self._activations,
            "warnings": list(dict.fromkeys(warnings)),
            "notes": list(dict.fromkeys([*subject.notes, *cell.notes, *(swept.notes if swept else ())])),
            "spent": spent_row(models.ledger.spent),
            "scores": rows.scores(swept, self._written, board),
        }
