"""Everything that `stepdial paper` settles before the first call: the cells, their sizes, the caps and the folder."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from stepdial.digest import digest
from stepdial.models.ledger import Ledger, Spent
from stepdial.models.store import ReplyStore
from sweeps.callback import PlanSummary
from sweeps.models import Models
from sweeps.paper.cells import Cell, Order, lay_out, load_sources
from sweeps.paper.folder import PaperFolder, default_folder
from sweeps.paper.sizing import FEWEST_QUESTIONS, Sized, Sizer, fit, reserved, total
from sweeps.planning.budget import MARGIN, caps_for
from sweeps.planning.forecast import SPEED_IS_ASSUMED
from sweeps.planning.summary import caps_in_words, expected
from sweeps.planning.whole_range import dials_of
from sweeps.runs.folder import RunFolder
from sweeps.runs.identity import run_identity
from sweeps.statistics import detectable_gain
from sweeps.wording import dollars, power_sentence


def open_grid(order: Order, store: ReplyStore, *, dry_run: bool) -> Grid:
    return Grid(order, store, dry_run)


class Grid:
    """Every source is read and every model opened here, so that a fault in the last is found before the first runs."""

    def __init__(self, order: Order, store: ReplyStore, dry_run: bool) -> None:
        self.order, self.notes = order, list[str]()
        settings, tasks = order.settings, load_sources(order)
        self.is_shared = settings.storage is not None
        with ExitStack() as closing:
            model_sets = {
                model: Models(order.on_model(model), store, Ledger(""), closing, dry_run) for model in order.model_names
            }
            for models in model_sets.values():
                for dial in dials_of(settings):
                    dial.check(models.model, models.writers())
            if len({models.writer.identity for models in model_sets.values() if models.writer}) > 1:
                self.notes.append(
                    "Each model writes its own steps, so the models get different prompts. Name one --writer to "
                    "compare them on the same."
                )
            self.caps, uncounted = caps_for(settings, list(model_sets.values()))
            self.notes += uncounted
            cells, self.skipped = lay_out(order, tasks, model_sets)
            self.experiments = [name for name in order.experiments if any(name in cell.experiments for cell in cells)]
            sizers = [Sizer(order, cell, model_sets[cell.model]) for cell in cells]
            fitted = fit(sizers, self.caps, at_once=self.is_shared)
            self.affordable = fitted is not None
            self.sized = fitted or [sizer.at_most(FEWEST_QUESTIONS) for sizer in sizers]
            self.notes += self._about_the_sizes(sizers)

            identities = [run_identity(cell.swept, settings, model_sets[cell.model]) for cell in cells]
            demos = [cell.subjects["manual"].identity() for cell in cells]
            self.id = digest([order.experiment, order.as_the_paper, identities, demos, settings.crossed], 8)
            path = settings.out or self._default_folder(cells, list(model_sets.values()))
            self.folder = PaperFolder(path, self.id, [cell.name for cell in cells], store, is_shared=self.is_shared)
            for each, identity in zip(self.sized, identities, strict=True):
                if each.cell.needs_sweep:
                    folder = RunFolder(self.folder.sweep_folder(each.cell.name), identity, store)
                    folder.check_questions(each.cell.swept.splits, each.search, each.holdout)
            self.summary = self._summary(list(model_sets.values()), sum(self.folder.spent(), Spent()))

    def _default_folder(self, cells: list[Cell], model_sets: list[Models]) -> Path:
        sources = {cell.swept.name for cell in cells}
        source = next(iter(sources)) if len(sources) == 1 else ""
        model = model_sets[0].model.name if len(model_sets) == 1 else ""
        return default_folder(self.order.experiment, source, model, self.id)

    def _about_the_sizes(self, sizers: list[Sizer]) -> Iterator[str]:
        settings, load = self.order.settings, total(self.sized)
        wished = [sizer.at_most(max(sizer.search, sizer.holdout)) for sizer in sizers]
        if not self.affordable:
            yield f"The caps are too low. {FEWEST_QUESTIONS} questions a prompt need {self._caps_needed(self.sized)}."
        elif load != total(wished):
            most = max(max(each.search, each.holdout) for each in self.sized)
            yield (
                f"To stay within the caps, a prompt gets at most {most} questions. "
                f"The whole plan needs {self._caps_needed(wished)}."
            )
        for each in wished:
            if each.holdout < (settings.holdout or 0) or each.search < (settings.search or 0):
                yield f"{each.cell.swept.name} has too few questions for the sizes asked, so it gets all that it has."
        if self.caps.minutes is not None and load.seconds > 60 * self.caps.minutes:
            yield "--max-minutes will stop this before the end. Run the same command again to go on."

    def _caps_needed(self, sized: list[Sized]) -> str:
        load = total(sized)
        cost = load.cost / MARGIN + reserved(sized, at_once=self.is_shared)
        needed = [f"--max-calls {load.calls + 1:.0f}"] * (self.caps.calls is not None)
        return " and ".join(needed + [f"a --max-cost of {dollars(cost + 0.005)}"] * (self.caps.cost is not None))

    def _summary(self, model_sets: list[Models], spent: Spent) -> PlanSummary:
        order, load, cells = self.order, total(self.sized), [each.cell for each in self.sized]
        lengths = " ".join(f"{length:+d}" if length else "0" for length in order.lengths)
        fewest = min((each.holdout for each in self.sized if each.cell.conditions), default=0)
        protocol = "as the paper: the best length and Auto-CoT's demos come from the test questions"
        lines = [
            ("Paper", ", ".join(self.experiments)),
            ("Protocol", protocol if order.as_the_paper else "nothing is chosen on the questions that it is scored on"),
            *(("Model", models.model.description) for models in model_sets),
            ("Writer", ", ".join(dict.fromkeys(models.writer_name for models in model_sets))),
            ("Lengths", lengths if any(cell.needs_sweep for cell in cells) else ""),
            *dict.fromkeys(("Questions", self._questions(each)) for each in self.sized),
            ("Expected", ", ".join(expected(model_sets, load, is_bound=False))),
            ("Caps", ", ".join(caps_in_words(self.caps))),
            ("Spent", _spent_so_far(spent)),
            ("Power", power_sentence(fewest, detectable_gain(fewest)) if fewest and not order.as_the_paper else ""),
            ("Folder", str(self.folder.path)),
        ]
        notes = [*self.notes, *(f"Left out: {each.reason}" for each in self.skipped)]
        notes += [note for cell in cells for note in (*cell.swept.notes, *cell.notes)]
        if is_assumed := any(models.model.profile.slow and not models.model.known_speed() for models in model_sets):
            notes.append(SPEED_IS_ASSUMED)
        shown = tuple((label, text) for label, text in lines if text)
        pace = (load.seconds - self.sized[0].load.opening_seconds) / load.graded
        at_once = min(models.model.concurrency for models in model_sets)
        # An assumed speed may be ten times off, so the time left then waits for a measured one.
        return PlanSummary(shown, tuple(dict.fromkeys(notes)), 0 if is_assumed else pace, at_once)

    def _questions(self, sized: Sized) -> str:
        cell, repeats = sized.cell, self.order.settings.repeats
        parts = [f"{sized.search} a length"] * (cell.needs_sweep or not cell.conditions)
        parts += [f"{sized.holdout} held out"] * bool(cell.conditions)
        parts = [f"{sized.holdout} a prompt"] if self.order.as_the_paper else parts
        return f"{cell.swept.name}: {', '.join(parts + [f'{repeats} samples each'] * (repeats > 1))}"


def _spent_so_far(spent: Spent) -> str:
    if not spent.calls:
        return ""
    if spent.cost is not None:
        return f"{spent.calls:,} calls and {dollars(spent.cost)} so far, which caps count"
    known = f" and at least {dollars(spent.known_cost)}" if spent.known_cost else ""
    return f"{spent.calls:,} calls{known} so far, which caps count"
