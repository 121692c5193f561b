"""From the options of `stepdial paper` to its runs: one ordinary sweep for each source and model."""

from __future__ import annotations

import json
import secrets
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from stepdial.answers import Reader
from stepdial.demos import Demo
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.files import inside
from stepdial.models.ledger import Ledger
from stepdial.models.probing import why_not_measurable
from stepdial.models.store import open_store
from stepdial.tasks import SheetOptions, Splits, Task, load_task
from sweeps.batch import Batch, BatchRun
from sweeps.callback import PlanSummary
from sweeps.evaluate.auto_demos import with_auto_demos
from sweeps.evaluate.task import EvalTask, few_shot_task
from sweeps.models import Models
from sweeps.paper.dials import WITHOUT_AUTO_COT, Ablation, Method, OtherDemos
from sweeps.paper.experiments import ALL, CONDITIONS, EXPERIMENTS, Condition
from sweeps.paper.template import PaperScorer, PaperTemplate
from sweeps.planning.budget import MARGIN
from sweeps.planning.fitting import largest
from sweeps.planning.forecast import Load
from sweeps.runs.files import check_format
from sweeps.runs.identity import folder_name, run_identity
from sweeps.runs.paper_result import SkippedRow
from sweeps.settings import Settings
from sweeps.space.candidate import Candidate
from sweeps.statistics import detectable_gain
from sweeps.wording import dollars, power_sentence

PAPER_LENGTHS = tuple(range(7))
SIZES = tuple(f"hf/HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B"))
QUESTIONS, QUESTIONS_IN_PROCESS, FEWEST_QUESTIONS = 300, 64, 10
_WRITTEN = ("result.json", "report.html", "run.json", "figures", "prompts", "answers")
_ANOTHER_FOLDER = "Choose another --out: stored replies are replayed for free."


@dataclass(frozen=True)
class PaperOptions:
    """What the command was asked for. `settings` are those of each sweep, but their caps are for the whole."""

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


@dataclass(frozen=True, eq=False)
class PaperRun(BatchRun):
    """The sweep of one source with one model. `conditions` are the prompts that its `experiments` compare."""

    experiments: tuple[str, ...]
    conditions: dict[str, Condition]
    # The task with Manual-CoT's demos, which is `task` itself unless Auto-CoT's are swept.
    manual: EvalTask

    @property
    def searches(self) -> bool:
        return any(condition.length != "base" for condition in self.conditions.values())

    def candidates(self, ranking: Sequence[int]) -> dict[str, Candidate]:
        """The dials of each condition, given the lengths with the best first."""
        swept = "auto" if self.task.auto_cot else "manual"
        found = {name: condition.candidate(name, swept, ranking) for name, condition in self.conditions.items()}
        return {name: candidate for name, candidate in found.items() if candidate is not None}

    def bystanders(self, ranking: Sequence[Candidate]) -> list[Candidate]:
        return list(dict.fromkeys(self.candidates([each.get("steps", 0) for each in ranking]).values()))

    def with_settings(self, **changes: Any) -> PaperRun:
        return replace(self, settings=replace(self.settings, **changes))

    def with_at_most(self, questions: int) -> PaperRun:
        search, holdout = self.settings.search, self.settings.holdout
        return self.with_settings(search=search and min(search, questions), holdout=holdout and min(holdout, questions))


class Paper:
    """The plan of `stepdial paper`: its runs, their sizes and its folder. Making one writes nothing."""

    def __init__(self, options: PaperOptions, *, dry_run: bool) -> None:
        self.options, settings = options, options.settings
        self.notes: list[str] = []
        defaults = (source for name in options.experiments for source in EXPERIMENTS[name].sources)
        tasks = {source: load_task(source, options.sheet) for source in dict.fromkeys(options.sources or defaults)}
        names = options.models or (SIZES if options.experiment == "sizes" else (None,))
        with ExitStack() as closing:
            store = closing.enter_context(open_store(settings.storage))
            opened = {
                name: Models(replace(settings, model=name), store, Ledger(""), closing, dry_run) for name in names
            }
            runs = self._runs(tasks, opened)
            identities = [run_identity(run.task, settings, opened[run.settings.model]) for run in runs]
        if len({models.writer.identity for models in opened.values() if models.writer}) > 1:
            self.notes.append(
                "Each model writes its own steps, so the models get different prompts. Name one --writer to compare "
                "them on the same."
            )
        self.experiments = [name for name in options.experiments if any(name in run.experiments for run in runs)]
        demos = [run.manual.identity() for run in runs]
        self.id = digest([options.experiment, options.as_the_paper, identities, demos, settings.crossed], 8)
        about = folder_name(_only({run.task.name for run in runs}), _only({m.model.name for m in opened.values()}))
        default = f"paper-{options.experiment}-{about}-{self.id[:6]}".replace("--", "-")
        self.folder = settings.out or Path("runs", default)
        earlier = _earlier_result(self.folder, self.id)
        # Workers must find the same account with no folder in common. A run on its own has one for each folder.
        self.account: str = self.id if settings.storage else earlier.get("account") or secrets.token_hex(4)
        placed = [
            run.with_settings(
                out=inside(self.folder, f"runs/{run.name}"), run_id=digest([self.account, self.id, run.name], 8)
            )
            for run in runs
        ]
        self.batch = self._within_the_caps(Batch(placed))

    def summary(self) -> PlanSummary:
        options, runs = self.options, list(self.batch.setups)
        lengths = " ".join(f"{length:+d}" if length else "0" for length in options.lengths)
        fewest = min((run.settings.holdout or 0 for run in runs if run.conditions), default=0)
        protocol = "nothing is chosen on the questions that it is scored on"
        if options.as_the_paper:
            protocol = "as the paper: the best length and Auto-CoT's demos come from the test questions"
        lines = [
            ("Paper", ", ".join(self.experiments)),
            ("Protocol", protocol),
            ("Lengths", lengths if any(run.searches for run in runs) else ""),
            *(("Questions", self._questions(run)) for run in runs),
            ("Power", power_sentence(fewest, detectable_gain(fewest)) if fewest and not options.as_the_paper else ""),
        ]
        left_out = [f"Left out: {each.reason}" for each in self.skipped]
        return self.batch.summary(lines, self.folder, [*self.notes, *left_out])

    def _questions(self, run: PaperRun) -> str:
        settings = run.settings
        parts = [f"{settings.search} a length"] * run.searches + [f"{settings.holdout} held out"]
        if self.options.as_the_paper or not run.conditions:
            parts = [f"{settings.holdout} a prompt"]
        return f"{run.task.name}: {', '.join(parts + [f'{settings.repeats} samples each'] * (settings.repeats > 1))}"

    def _runs(self, tasks: dict[str, Task], opened: dict[Any, Models]) -> list[PaperRun]:
        """A run for each source and model, with the experiments that the model allows."""
        options, runs = self.options, []
        obstacles = {
            (name, model): reason
            for model, models in opened.items()
            for name in options.experiments
            if (reason := _obstacle(name, models, len(opened)))
        }
        if obstacles and options.experiment != ALL:
            raise BadInput(next(iter(obstacles.values())))
        skipped = dict.fromkeys((name, reason) for (name, _), reason in obstacles.items())
        self.skipped = [SkippedRow(experiment=name, reason=reason) for name, reason in skipped]
        for source, task in tasks.items():
            wanted = [name for name in options.experiments if options.sources or source in EXPERIMENTS[name].sources]
            for model, models in opened.items():
                run = _run(options, task, models, tuple(name for name in wanted if (name, model) not in obstacles))
                runs.append(run.with_settings(model=model, rivals=tuple(name for name in opened if name != model)))
        # Two sheets, or two models, may differ only in their folders.
        uses = Counter(run.name for run in runs)
        for place, run in enumerate(runs):
            if uses[run.name] > 1:
                runs[place] = replace(run, name=f"{run.name}-{digest([run.settings.model, run.task.identity()], 6)}")
        return list({run.name: run for run in runs}.values())

    def _within_the_caps(self, wished: Batch[PaperRun]) -> Batch[PaperRun]:
        """Shrink the runs to the most questions that the caps allow. Earlier spending plays no part."""

        def load(questions: int) -> Load:
            total = Load()
            for setup in wished.setups.values():
                plan = setup.sizing.plan.with_share(min(setup.sizing.plan.share, questions))
                total += replace(plan, holdout=min(plan.holdout, questions)).load(setup.forecast)
            return total

        def needed(load: Load) -> str:
            cost = dollars(load.cost / MARGIN + wished.reservation + 0.005)
            calls = [f"--max-calls {load.calls + 1:.0f}"] * (wished.caps.calls is not None)
            return " and ".join(calls + [f"a --max-cost of {cost}"] * (wished.caps.cost is not None))

        batch, least = wished, load(FEWEST_QUESTIONS)
        self.is_affordable = wished.affords(least)
        if not wished.affords(wished.load):
            most = max(max(run.settings.search or 0, run.settings.holdout or 0) for run in wished.setups)
            questions = largest(FEWEST_QUESTIONS, most, lambda count: wished.affords(load(count)))
            batch = Batch([run.with_at_most(questions) for run in wished.setups])
            self.notes.append(
                f"To stay within the caps, a prompt gets at most {questions} questions. "
                f"The whole plan needs {needed(wished.load)}."
                if self.is_affordable
                else f"The caps are too low. {FEWEST_QUESTIONS} questions a prompt need {needed(least)}."
            )
        if batch.caps.minutes is not None and batch.load.seconds > 60 * batch.caps.minutes:
            self.notes.append("--max-minutes will stop this before the end. Run the same command again to go on.")
        return batch


def _obstacle(experiment: str, models: Models, count: int) -> str | None:
    if experiment == "sizes" and count < 2:
        return "`sizes` compares models: repeat --model."
    return why_not_measurable(models.model) if experiment == "activations" else None


def _run(options: PaperOptions, source: Task, models: Models, experiments: tuple[str, ...]) -> PaperRun:
    """Set up one source's sweep. Every length answers every search question, and the conditions the held-out ones."""
    conditions = {name: CONDITIONS[name] for experiment in experiments for name in EXPERIMENTS[experiment].rows}
    manual, auto = _tasks(options, source, any(condition.demos == "auto" for condition in conditions.values()))
    conditions = {name: condition for name, condition in conditions.items() if auto or condition.demos != "auto"}
    task, other = (auto, manual) if auto and options.auto_demos else (manual, auto or manual)
    search, holdout = _sizes(options, task.splits, models.model.profile.slow)
    if search < (options.settings.search or 0) or holdout < (options.settings.holdout or 0):
        note = f"{task.name} has too few questions for the sizes asked, so it gets all that it has."
        task = replace(task, notes=(*task.notes, note))
    uses = sum(condition.demos == "auto" for condition in conditions.values())
    dials = (*options.settings.dials, Method(()), OtherDemos(other, uses), Ablation(()))
    settings = replace(options.settings, steps=options.lengths, dials=dials, holdout=holdout, is_fixed=True)
    run = PaperRun(folder_name(task.name, models.model.name), task, settings, experiments, conditions, manual)
    if run.searches:
        return run.with_settings(search=search, exhaustive=True, finalists=2, bystanders=run.bystanders)
    if conditions:
        return run.with_settings(search=None, contenders=(), bystanders=run.bystanders)
    # Neurons are counted on the search questions, whose replies any sweep of these lengths has bought.
    splits = replace(task.splits, holdout_order=task.splits.search_order, shared_pool=False)
    longest = Candidate(steps=max(options.lengths))
    return replace(run, task=replace(task, splits=splits)).with_settings(
        search=None, holdout=search, contenders=(longest,)
    )


def _tasks(options: PaperOptions, source: Task, wants_auto: bool) -> tuple[EvalTask, EvalTask | None]:
    """The task with Manual-CoT's demos and, if they are wanted and can be made, the same with Auto-CoT's."""
    manual = few_shot_task(source, seed=options.settings.seed, demos=options.demos)
    template = PaperTemplate(source, options.instruction, options.layout)
    manual = replace(manual, template=template, scorer=PaperScorer(source.kind, template.labels, options.reader))
    if options.as_the_paper:
        on_the_test_set = replace(manual.splits, search_order=manual.splits.holdout_order, shared_pool=False)
        manual = replace(manual, splits=on_the_test_set)
    if not (wants_auto or options.auto_demos):
        return manual, None
    try:
        auto = with_auto_demos(manual, from_scored=options.as_the_paper)
    except BadInput as error:
        if options.auto_demos:
            raise
        return replace(manual, notes=(*manual.notes, f"{WITHOUT_AUTO_COT} {error}")), None
    scored = replace(manual.splits, search_order=auto.splits.search_order, holdout_order=auto.splits.holdout_order)
    return replace(manual, splits=scored), auto


def _sizes(options: PaperOptions, splits: Splits, slow: bool) -> tuple[int, int]:
    """The numbers of search and held-out questions that were asked for, or as many as the source has."""
    settings = options.settings
    usual = QUESTIONS_IN_PROCESS if slow else splits.max_holdout if options.as_the_paper else QUESTIONS
    holdout = min(settings.holdout or settings.search or usual, splits.max_holdout)
    search = holdout if options.as_the_paper else min(settings.search or min(holdout, usual), splits.max_search)
    if search + holdout > splits.capacity:
        search = max(min(search, max(splits.capacity - holdout, round(0.4 * splits.capacity))), 2)
        holdout = splits.capacity - search
    return search, holdout


def _only(names: set[str]) -> str:
    return names.pop() if len(names) == 1 else ""


def _earlier_result(folder: Path, paper_id: str) -> dict[str, Any]:
    """The result that this same command left in the folder, if any. Raises if the folder holds other work."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file. --out names a folder.")
    taken = [name for name in _WRITTEN if inside(folder, name).exists()]
    try:
        earlier: dict[str, Any] = json.loads((folder / "result.json").read_bytes())
        check_format(earlier, folder / "result.json")
        is_ours, has_work = earlier["id"] == paper_id, earlier["cells"] or earlier["spent"]["calls"]
    except BadInput:
        raise
    except (OSError, ValueError, KeyError, TypeError):
        if not taken:
            return {}
        raise BadInput(
            f"{folder} was not written by `stepdial paper`, or is damaged, and its {taken[0]} would be overwritten. "
            + _ANOTHER_FOLDER
        ) from None
    if has_work and not is_ours:
        raise BadInput(
            f"{folder} holds `stepdial paper {earlier['experiment']}` with other sources, models or settings. "
            + _ANOTHER_FOLDER
        )
    return earlier if is_ours else {}
