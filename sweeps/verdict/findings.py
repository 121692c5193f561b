"""What a sweep has found so far. It is filled in as the sweep goes, so that a stopped run can still be written out."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sweeps.candidates.prompts import Prompt, PromptBook
from sweeps.scoring.evaluation import Scoreboard
from sweeps.verdict.confirmation import Confirmation
from sweeps.verdict.recommendation import Recommendation


@dataclass
class Findings:
    search: Scoreboard
    holdout: Scoreboard
    book: PromptBook | None = None
    ranked: list[Prompt] = field(default_factory=list)
    test: Confirmation | None = None
    recommendation: Recommendation | None = None
    notes: list[str] = field(default_factory=list)
    stopped_by: str | None = None
    result: dict[str, Any] = field(default_factory=dict)
    folder: Path = Path()

    @property
    def prompts(self) -> list[Prompt]:
        """Lengths in order, then mixes, then references."""
        prompts = self.book.prompts if self.book else []
        return sorted(prompts, key=lambda p: (p.recipe is None, not p.on_curve, p.recipe.steps if p.recipe else 0))

    @property
    def is_held_out(self) -> bool:
        """False under the paper's protocol, which tests on the search questions."""
        return self.search.questions != self.holdout.questions

    @property
    def recommended(self) -> Prompt | None:
        """With no verdict, nothing has been shown to beat the base demos."""
        if self.recommendation:
            return self.recommendation.prompt
        return self.book.baseline if self.book else None
