"""The grid of a `stepdial paper` command: one cell for each source and model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from stepdial.answers import Reader
from stepdial.demos import Demo
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.models.model import Model
from stepdial.models.probing import why_not_measurable
from stepdial.tasks import SheetOptions, Task, load_task
from sweeps.evaluate.auto_demos import with_auto_demos
from sweeps.evaluate.task import EvalTask, few_shot_task
from sweeps.models import Models
from sweeps.paper.experiments import ALL, EXPERIMENTS, Condition, conditions_of
from sweeps.paper.template import PaperTemplate, with_the_papers_methods
from sweeps.runs.identity import folder_name
from sweeps.runs.paper_result import SkippedRow
from sweeps.settings import Settings

PAPER_LENGTHS = tuple(range(7))
SIZES = tuple(f"hf/HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B"))


@dataclass(frozen=True)
class Order:
    """What the command was asked for. `settings` are those of each cell's sweep, but their caps are for the whole."""

    experiment: str
    settings: Settings
    sources: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    as_the_paper: bool = False
    auto_demos: bool = False
    demos: Sequence[Demo] | None = None
    reader: Reader = "commit"
    instruction: str | None = None
    layout: Literal["chat", "text"] | None = None
    sheet: SheetOptions = field(default_factory=SheetOptions)

    def __post_init__(self) -> None:
        if self.experiment == "sizes" and len(set(self.models)) == 1:
            raise BadInput("`sizes` compares models. Repeat --model, or leave it out for the three SmolLM2 sizes.")
        if len(self.settings.crossed) > 1:
            raise BadInput("The paper's experiments take one --reasoning-effort. `stepdial sweep` compares several.")
        if max(self.lengths) <= 0:
            raise BadInput("The paper's experiments add steps, so --steps needs a length above 0.")
        if self.settings.base_urls and not self.models:
            raise BadInput("--base-url needs --model, with the name that the server knows the model by.")
        if not self.sources and (flags := [*self.sheet.flags_given(), *["--demos FILE"] * bool(self.demos)]):
            raise BadInput(f"{flags[0]} cannot apply to all of the paper's datasets. Name a SOURCE.")
        if self.as_the_paper and len({self.settings.search, self.settings.holdout} - {None}) > 1:
            raise BadInput("--protocol paper chooses and scores on the same questions. Give --holdout alone.")

    @property
    def lengths(self) -> tuple[int, ...]:
        return PAPER_LENGTHS if self.settings.steps is None else self.settings.lengths

    @property
    def experiments(self) -> tuple[str, ...]:
        return tuple(EXPERIMENTS) if self.experiment == ALL else (self.experiment,)

    @property
    def model_names(self) -> tuple[str | None, ...]:
        return tuple(dict.fromkeys(self.models)) or (SIZES if self.experiment == "sizes" else (None,))

    def on_model(self, model: str | None) -> Settings:
        return replace(self.settings, model=model or self.settings.model)

    def sweep_of(self, model: str | None, search: int, holdout: int) -> Settings:
        """Every length answers every search question, and the winner is tested against one other."""
        settings = self.on_model(model)
        return replace(settings, steps=self.lengths, search=search, holdout=holdout, exhaustive=True, finalists=2)


@dataclass(frozen=True)
class Cell:
    """`subjects` has the task with "manual" demos, with the "swept" ones and, if any prompt needs them, "auto"."""

    name: str
    model: str | None
    experiments: tuple[str, ...]
    subjects: dict[str, EvalTask]
    notes: tuple[str, ...] = ()

    @property
    def conditions(self) -> dict[str, Condition]:
        return {
            name: condition
            for name, condition in conditions_of(self.experiments).items()
            if condition.demos in (None, *self.subjects)
        }

    @property
    def needs_sweep(self) -> bool:
        return any(condition.needs_sweep for condition in self.conditions.values())

    @property
    def swept(self) -> EvalTask:
        return self.subjects["swept"]


def load_sources(order: Order) -> dict[str, Task]:
    defaults = (source for name in order.experiments for source in EXPERIMENTS[name].sources)
    return {source: load_task(source, order.sheet) for source in dict.fromkeys(order.sources or defaults)}


def lay_out(
    order: Order, tasks: dict[str, Task], model_sets: dict[str | None, Models]
) -> tuple[list[Cell], list[SkippedRow]]:
    """The cells, and the experiments that a model does not allow, each with the reason."""
    obstacles = {
        (name, model): reason
        for model, models in model_sets.items()
        for name in order.experiments
        if (reason := _obstacle(name, models.model, len(model_sets)))
    }
    if obstacles and order.experiment != ALL:
        raise BadInput(next(iter(obstacles.values())))
    cells = []
    for source, task in tasks.items():
        for model, models in model_sets.items():
            experiments = tuple(
                name
                for name in order.experiments
                if (name, model) not in obstacles and (order.sources or source in EXPERIMENTS[name].sources)
            )
            subjects, notes = _subjects(order, task, experiments)
            cells.append(Cell(folder_name(task.name, models.model.name), model, experiments, subjects, notes))
    skipped = dict.fromkeys((name, reason) for (name, _), reason in obstacles.items())
    return _named_apart(cells), [SkippedRow(experiment=name, reason=reason) for name, reason in skipped]


def _obstacle(experiment: str, model: Model, models: int) -> str | None:
    if experiment == "sizes" and models < 2:
        return "`sizes` compares models: repeat --model."
    if experiment != "activations":
        return None
    return why_not_measurable(model)


def _subjects(order: Order, task: Task, experiments: tuple[str, ...]) -> tuple[dict[str, EvalTask], tuple[str, ...]]:
    manual = few_shot_task(task, seed=order.settings.seed, demos=order.demos, reader=order.reader)
    manual = with_the_papers_methods(manual, task, PaperTemplate(task, order.instruction, order.layout))
    if order.as_the_paper:
        on_the_test_set = replace(manual.splits, search_order=manual.splits.holdout_order, shared_pool=False)
        manual = replace(manual, splits=on_the_test_set)
    if not (order.auto_demos or any(condition.demos == "auto" for condition in conditions_of(experiments).values())):
        return {"manual": manual, "swept": manual}, ()
    try:
        auto = with_auto_demos(manual, from_scored=order.as_the_paper)
    except BadInput as error:
        if order.auto_demos:
            raise
        return {"manual": manual, "swept": manual}, (f"The Auto-CoT prompts are left out. {error}",)
    scored = replace(manual.splits, search_order=auto.splits.search_order, holdout_order=auto.splits.holdout_order)
    manual = replace(manual, splits=scored)
    return {"manual": manual, "auto": auto, "swept": auto if order.auto_demos else manual}, ()


def _named_apart(cells: list[Cell]) -> list[Cell]:
    """Two sheets, or two models, may differ only in their folders."""
    uses = Counter(cell.name for cell in cells)
    named = (
        replace(cell, name=f"{cell.name}-{digest([cell.model, cell.swept.identity()], 6)}")
        if uses[cell.name] > 1
        else cell
        for cell in cells
    )
    return list({cell.name: cell for cell in named}.values())
