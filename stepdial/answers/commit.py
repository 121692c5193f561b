"""The answer that a reply commits to."""

from __future__ import annotations

import re

from stepdial.answers.kinds import Choices, Kind
from stepdial.answers.markup import plain
from stepdial.answers.paper import read_as_paper


def read_commitment(reply: str, kind: Kind, choices: Choices | None) -> str | None:
    return read_as_paper(re.sub(r"(?i)(?:answer is|answer:|####)", "The answer is", plain(reply)), kind, choices)
