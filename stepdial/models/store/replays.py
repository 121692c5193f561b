"""Which of a run's replies came from the store, and how old they are."""

import time
from dataclasses import dataclass

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


@dataclass(frozen=True)
class Replays:
    """How many replies were bought, and the age in seconds of each that was replayed, or None if it is unknown."""

    bought: int
    ages: tuple[float | None, ...]

    def __bool__(self) -> bool:
        return bool(self.bought or self.ages)

    def __str__(self) -> str:
        if not self.ages:
            return f"none of the {self.bought:,} replies"
        known = [age for age in self.ages if age is not None]
        undated = len(self.ages) - len(known)
        parts = [f"{len(self.ages):,} of the {len(self.ages) + self.bought:,} replies"]
        if known:
            span = dict.fromkeys(map(_in_words, (min(known), max(known))))
            parts.append(f"{' to '.join(span)} old")
        if undated:
            which = f"except {undated:,} of" if known else "all of"
            parts.append(f"{which} unknown age")
        return ", ".join(parts)


class ReplayTally:
    """Counts replies as bought or replayed. Each counts once, and one that was just bought is no replay."""

    def __init__(self) -> None:
        self._bought: set[str] = set()
        self._stored_at: dict[str, float | None] = {}

    def note_bought(self, key: str) -> None:
        self._bought.add(key)

    def note_read(self, key: str, stored_at: float | None) -> None:
        if key not in self._bought:
            self._stored_at[key] = stored_at

    def so_far(self) -> Replays:
        now, times = time.time(), list(self._stored_at.values())
        return Replays(len(self._bought), tuple(None if then is None else now - then for then in times))


def _in_words(seconds: float) -> str:
    for unit, length in _UNITS:
        if (count := int(seconds // length)) > 0:
            return f"{count:,} {unit}{'s' * (count > 1)}"
    return "under a minute"
