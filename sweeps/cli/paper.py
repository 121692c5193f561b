"""`stepdial paper`."""

from typing import Annotated, Literal

import typer

from stepdial.answers import Reader
from stepdial.errors import ModelError
from sweeps.cli import data, flags
from sweeps.cli.sweep import resumable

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
Models = Annotated[
    list[str] | None,
    flags.flag("Model", "hf/REPO or PROVIDER/NAME. Repeat it for several. Default: SmolLM2-1.7B.", "NAME"),
]
Effort = Annotated[str | None, flags.flag("Model", "For a reasoning model, such as low.", "EFFORT")]
Steps = Annotated[str | None, flags.flag("Prompts", "The lengths to choose among. Default: 0..6.", "LENGTHS")]
Protocol = Annotated[
    Literal["held-out", "paper"],
    flags.flag("Questions", "`paper` chooses on the scored questions, and shows how much that flatters."),
]
Search = Annotated[int | None, flags.flag("Questions", "Questions a length. Default: 300, or 64 in process.", "N")]
Holdout = Annotated[int | None, flags.flag("Questions", "Questions to compare prompts on. Default: the same.", "N")]
Repeats = Annotated[int | None, flags.flag("Questions", "Samples a question. Default: 1, or the paper's 3.", "N")]
ReaderFlag = Annotated[Reader | None, flags.flag("Questions", "How answers are read. Default: as the protocol does.")]
Exhaustive = Annotated[
    bool, typer.Option("--exhaustive", hidden=True)
]  # Always so here; a sweep's flags can be reused.
Storage = Annotated[str | None, flags.flag("Files", "Share replies and work with others in postgresql://…", "URL")]


def paper(
    context: typer.Context,
    experiment: Experiment,
    sources: Sources = None,
    model: Models = None,
    base_url: flags.BaseUrl = None,
    api: flags.Api = "chat",
    max_tokens: flags.MaxTokens = None,
    temperature: flags.Temperature = None,
    reasoning_effort: Effort = None,
    concurrency: flags.Concurrency = None,
    timeout: flags.Timeout = None,
    steps: Steps = None,
    strategies: flags.Strategies = None,
    writer: flags.Writer = None,
    demos: flags.Demos = "manual",
    instruction: flags.Instruction = None,
    layout: flags.Layout = None,
    protocol: Protocol = "held-out",
    search: Search = None,
    holdout: Holdout = None,
    exhaustive: Exhaustive = False,
    repeats: Repeats = None,
    tolerance: flags.Tolerance = 2.0,
    reader: ReaderFlag = None,
    seed: flags.Seed = 0,
    max_calls: flags.MaxCalls = None,
    max_cost: flags.MaxCost = None,
    max_minutes: flags.MaxMinutes = None,
    price: flags.Price = None,
    dry_run: flags.DryRun = False,
    out: flags.Out = None,
    storage: Storage = None,
    kind: data.KindFlag = None,
    question_column: data.QuestionColumnFlag = None,
    answer_column: data.AnswerColumnFlag = None,
    rationale_column: data.RationaleColumnFlag = None,
    worksheet: data.WorksheetFlag = None,
    decimal: data.DecimalFlag = None,
    choice_answers: data.ChoiceAnswersFlag = None,
    encoding: data.EncodingFlag = None,
) -> None:
    """Run the paper's experiments on any model, dataset or sheet."""
    as_the_paper = protocol == "paper"
    if repeats is None:
        repeats = PAPER_RUNS if as_the_paper and temperature != 0 else 1
    settings = flags.settings_from(context.params, repeats=repeats)
    with resumable():
        from sweeps.cli.paper_outcome import show_paper_outcome
        from sweeps.cli.progress import TerminalWatcher
        from sweeps.paper.cells import Order
        from sweeps.paper.run import run_paper, show_plan

        order = Order(
            experiment,
            settings,
            sources=tuple(sources or ()),
            models=tuple(model or ()),
            as_the_paper=as_the_paper,
            auto_demos=demos == "auto",
            demos=flags.demos_in_file(demos),
            reader=reader or ("paper" if as_the_paper else "commit"),
            instruction=instruction,
            layout=layout,
            sheet=flags.sheet_options(context.params),
        )
        with TerminalWatcher(plan_is_the_result=dry_run) as watcher:
            if dry_run:
                show_plan(order, watcher)
                return
            result, folder = run_paper(order, watcher)
    show_paper_outcome(result, folder)
    if any(cell["stopped_by"] == "error" for cell in result["cells"]):
        raise typer.Exit(ModelError.exit_status)
