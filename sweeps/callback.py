"""How a sweep tells whoever started it what it is doing."""

from collections.abc import Iterable
from dataclasses import dataclass

from stepdial.models.activity import Activity

IDLE = Activity()


@dataclass
class PlanSummary:
    """The plan in words, as labelled lines. Those with no text are dropped."""

    lines: Iterable[tuple[str, str]]
    notes: tuple[str, ...]
    seconds_a_reply: float

    def __post_init__(self) -> None:
        self.lines = tuple(line for line in self.lines if line[1])


class Callback:
    """Ignores everything. The command line and the optimizer override what they show."""

    def planned(self, summary: PlanSummary) -> None:
        pass

    def stage(self, doing: str) -> None:
        pass

    def drafting(self, activity: Activity) -> None:
        """Called a few times a second while calls for demos are in flight."""

    def drafted(self, tries: int) -> None:
        """A model has tried this many questions so far, to make demos of them."""

    def written(self) -> None:
        """The writer gave one more reply. Called from worker threads."""

    def expect(self, replies_left: int) -> None:
        """How many more graded replies the sweep expects, from now to its end."""

    def advance(self, replayed: bool) -> None:
        """One reply was graded. Called from worker threads."""

    def tick(self, activity: Activity = IDLE) -> None:
        """Called a few times a second while calls for graded replies are in flight."""

    def note(self, text: str) -> None:
        pass
