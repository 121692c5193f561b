"""`stepdial paper`."""

from typing import Annotated, Any, Literal

import typer

from stepdial.answers import Reader
from stepdial.errors import ModelError
from sweeps.cli import flags
from sweeps.cli.flags import Flag, group, takes, without
from sweeps.cli.signals import resumable
from sweeps.wording import replayed

PAPER_RUNS = 3

Experiment = Annotated[
    Literal["methods", "steps", "wrong", "compress", "sizes", "questions", "filler", "activations", "all"],
    typer.Argument(
        metavar="EXPERIMENT",
        help="methods, steps, wrong, compress, sizes, questions, filler, activations, or all.",
        show_default=False,
    ),
]
Sources = Annotated[
    list[str] | None,
    typer.Argument(metavar="SOURCE", help="Datasets or files. Default: the paper's own.", show_default=False),
]

MODEL = flags.MODEL | group(
    "Model",
    model=Flag(list[str], "hf/REPO or PROVIDER/NAME. Repeat it for several. Default: SmolLM3-3B.", "NAME"),
    reasoning_effort=Flag(str, "For a reasoning model, such as low.", "EFFORT"),
)
PROMPTS = without(flags.PROMPTS, "mixes", "references") | group(
    "Prompts", steps=Flag(str, "The lengths to choose among. Default: 0..6.", "LENGTHS")
)
PROTOCOL = group(
    "Questions",
    protocol=Flag(
        Literal["held-out", "paper"],
        "`paper` chooses on the scored questions, and shows how much that flatters.",
        default="held-out",
    ),
)
QUESTIONS = flags.QUESTIONS | group(
    "Questions",
    search=Flag(int, "Questions a length. Default: 300, or 64 in process.", "N"),
    holdout=Flag(int, "Questions to compare prompts on. Default: the same.", "N"),
    exhaustive=Flag(
        bool, "Always so here. It is accepted so that a sweep's flags can be reused.", default=False, hidden=True
    ),
    repeats=Flag(int, "Samples a question. Default: 1, or the paper's 3.", "N"),
    reader=Flag(Reader, "How answers are read. Default: as the protocol does."),
)
FILES = flags.FILES | group("Files", storage=Flag(str, "Share replies and work with others in postgresql://…", "URL"))


@takes(MODEL, PROMPTS, PROTOCOL, QUESTIONS, flags.BUDGET, FILES, flags.SHEET)
def paper(experiment: Experiment, sources: Sources = None, **given: Any) -> None:
    """Run the paper's experiments on any model, dataset or sheet."""
    as_the_paper, repeats = given["protocol"] == "paper", given["repeats"]
    if repeats is None:
        repeats = PAPER_RUNS if as_the_paper and given["temperature"] != 0 else 1
    settings = flags.settings_from(given, model=None, exhaustive=False, repeats=repeats)
    with resumable():
        from sweeps.cli.outcome import show_paper_outcome
        from sweeps.cli.progress import TerminalCallback
        from sweeps.paper.run import run_paper
        from sweeps.paper.setup import Paper, PaperOptions

        options = PaperOptions(
            experiment,
            settings,
            sources=tuple(sources or ()),
            models=tuple(given["model"] or ()),
            as_the_paper=as_the_paper,
            auto_demos=given["demos"] == "auto",
            demos=flags.demos_in_file(given["demos"]),
            reader=given["reader"] or ("paper" if as_the_paper else "commit"),
            instruction=given["instruction"],
            layout=given["layout"],
            sheet=flags.sheet_options(given),
        )
        with TerminalCallback(plan_is_the_result=given["dry_run"]) as callback:
            plan = Paper(options, dry_run=given["dry_run"])
            callback.planned(plan.summary())
            if given["dry_run"]:
                return
            result = run_paper(plan, callback)
    replays = plan.batch.replays
    show_paper_outcome(result, plan.folder, replayed(replays, advice="") if replays else "")
    if plan.batch.errors:
        raise typer.Exit(ModelError.exit_status)
