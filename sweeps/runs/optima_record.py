"""`optima.json`: which runs the folder of several sources holds, and how far each got. Their figures are their own."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat

from sweeps.runs.result import Row

OPTIMA_FILE = "optima.json"
NOT_STARTED = "not_started"


class SourceRow(Row):
    """One source, whose run is in `folder`. `name` is a dataset's name or a file's stem, and `given` is as typed.

    `stopped_by` is as in `result.json`, or `not_started`. `awaits_fresh` holds until --fresh has replaced its run.
    """

    name: str
    given: str
    dataset: str | None
    folder: Annotated[str, Field(pattern=r"^[^./\\][^/\\]*$")]
    stopped_by: str | None = NOT_STARTED
    error: str | None = None
    awaits_fresh: bool = False


class OptimaRecord(Row):
    """`shares` has each run's calls and dollars, for every set of caps and plans that the folder was run with."""

    format: int
    sources: Annotated[list[SourceRow], Field(min_length=1)]
    shares: dict[str, dict[str, tuple[NonNegativeFloat, NonNegativeFloat]]]
