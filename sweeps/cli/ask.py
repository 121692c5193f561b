"""`stepdial ask`: try a measured prompt on a new question."""

from typing import Annotated

import typer

from stepdial.errors import BadInput
from sweeps.cli.console import note, say
from sweeps.cli.export import RunFolder, Trial


def ask(
    run: RunFolder,
    question: Annotated[str | None, typer.Argument(metavar="QUESTION", help="In quotes.", show_default=False)] = None,
    trial: Trial = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the run's model.")] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="An OpenAI-compatible server.")] = None,
    named: Annotated[
        list[str] | None, typer.Option("--input", metavar="NAME=TEXT", help="For a prompt with several inputs.")
    ] = None,
) -> None:
    """Send the measured prompt a question, and print the reply and its answer."""
    from sweeps.exports import asking
    from sweeps.runs.files import Run
    from sweeps.runs.shipping import shipment

    chosen = shipment(Run(run), trial)
    chosen.require_slots()
    inputs = dict(pair.partition("=")[::2] for pair in named or ())
    if question is not None:
        inputs[next((name for name in chosen.inputs if name not in inputs), "")] = question
    # A prompt file's variable may be empty, as its cell may.
    if inputs and not (any if chosen.prompt_file else all)(text.strip() for text in inputs.values()):
        raise BadInput("The question is empty. Give it in quotes, or an input as --input NAME=TEXT.")
    # Bytes that are not UTF-8 arrive as half surrogate pairs, which no request can carry.
    inputs = {name: text.encode(errors="replace").decode() for name, text in inputs.items()}
    answered = asking.ask(chosen, inputs, model, base_url)

    reply = answered.call.reply
    stored = ", from the reply store" if answered.call.replayed else ""
    tokens = f"{reply.prompt_tokens:,} + {reply.reply_tokens:,} tokens{stored}"
    note(f"Asked with {chosen.row.title} on {answered.model}: {tokens}.")
    if answered.changed:
        note(f"This model takes other settings than the measured request had: {', '.join(answered.changed)}.", "yellow")
    say(reply.text)
    if reply.finish == "length":
        note("The reply was cut off at the token limit, which a sweep counts as no answer.", "yellow")
    if answered.reads_answers:
        say(f"\nAnswer: {'none could be read' if answered.answer is None else answered.answer}", "bold")
