"""Warnings for a sweep of a prompt file, whose user has a parser that the shipped prompt must not break."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median

from programs.prompt_file.program import PromptFileProgram
from stepdial.models.verbatim import LIMITS
from sweeps.evaluate.scoreboard import Graded
from sweeps.goals.findings import Findings

BARE_REPLY_WORDS = 6


def format_warnings(findings: Findings) -> Iterator[str]:
    shipped = findings.recommended
    if not (findings.book and shipped and isinstance(program := shipped.program, PromptFileProgram)):
        return
    baseline = findings.book.baseline
    before, after = ([*findings.search.replies(p), *findings.holdout.replies(p)] for p in (baseline, shipped))
    if _broken(after):
        against = "" if shipped is baseline else f", against {_broken(before)} of {len(before)} for {baseline.title}"
        yield (
            f"{_broken(after)} of {len(after)} replies to {shipped.title} broke the format or held no answer{against}. "
            "They are counted as unreadable, and score nothing."
        )
    has_a_place = program.replies.answer or program.replies.is_whole
    if not has_a_place and before and after and _are_bare(before) != _are_bare(after):
        was, is_now = ("the answer alone" if _are_bare(each) else "reasoning too" for each in (before, after))
        yield f"The format of the replies changes: they held {was}, and now hold {is_now}. Check what reads them."
    sent, own = shipped.request, program.file.settings
    changed = [name for name in (*program.overrides, *own) if name not in LIMITS and sent.get(name) != own.get(name)]
    if changed and not shipped.model.inner_lm:
        settings = (f"{name} {sent[name]}" if name in sent else f"no {name}" for name in dict.fromkeys(changed))
        yield f"It was measured with {' and '.join(settings)}, which is not what {program.file_name} says."


def _broken(replies: list[Graded]) -> int:
    return sum(reply.outcome == "unreadable" for reply in replies)


def _are_bare(replies: list[Graded]) -> bool:
    return median(len(reply.reply.split()) for reply in replies) <= BARE_REPLY_WORDS
