"""One setting of each dial."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import Any


class Candidate(Mapping[str, Any]):
    """A frozen mapping from a dial's name to its value. A dial that is absent, or None, leaves the program as it is."""

    def __init__(self, **values: Hashable) -> None:
        self._values = {name: value for name, value in values.items() if value is not None}

    def __getitem__(self, dial: str) -> Any:
        return self._values[dial]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __or__(self, changes: Mapping[str, Any]) -> Candidate:
        return Candidate(**{**self, **changes})

    def __repr__(self) -> str:
        return f"Candidate({self._values})"
