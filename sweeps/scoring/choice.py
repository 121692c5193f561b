"""From --scorer, --no-labels and --by to a subject that is scored that way, whichever template it has."""

from __future__ import annotations

from dataclasses import replace

from sweeps.scoring.subject import Subject


def with_scoring(subject: Subject, *, no_labels: bool = False) -> Subject:
    if no_labels:
        subject = replace(subject, has_labels=False, dataset=None, notes=[*subject.notes, *_about_kind(subject)])
    return subject


def _about_kind(subject: Subject) -> list[str]:
    as_text = subject.kind == "text" and subject.scorer.name is None
    return ["Answers are compared as text. If they are numbers, or yes and no, say so with --kind."] * as_text
