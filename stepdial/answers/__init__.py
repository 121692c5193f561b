"""Reading the answer in a reply, and comparing it with the gold label."""

from stepdial.answers.kinds import KINDS, READERS, Choices, Kind, Reader, require_kind, require_reader
from stepdial.answers.labels import canonical, same_answer
from stepdial.answers.paper import read_as_paper

__all__ = ["KINDS", "READERS", "Kind", "Reader", "canonical", "extract", "same_answer"]


def extract(reply: str, kind: Kind, choices: Choices | None = None, *, reader: Reader = "commit") -> str | None:
    """The answer that `reply` commits to, in canonical form, or None when it commits to none.

    `choices` maps each option's label to its text. `reader="paper"` takes the first thing that fits the format instead.
    """
    require_kind(kind)
    require_reader(reader)
    if kind == "object":
        return canonical(reply[reply.find("{") : reply.rfind("}") + 1], kind)
    if reader == "paper":
        return read_as_paper(reply, kind, choices)
    from stepdial.answers.commit import read_commitment  # compiling its patterns would slow every `--help`

    return read_commitment(reply, kind, choices)
