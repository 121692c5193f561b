"""The overrides that settle what a sheet leaves ambiguous."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

from stepdial.answers import KINDS, Kind
from stepdial.errors import BadInput

DecimalMark = Literal["point", "comma"]
ChoiceAnswers = Literal["letter", "text", "from-0", "from-1"]


@dataclass(frozen=True)
class ReplyFields:
    """The names of a reply's fields, tags or labels. `fields` has all that are known but the reasoning's."""

    answer: str | None = None
    reasoning: str | None = None
    fields: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class SheetOptions:
    """How to read a sheet. Each field is the flag of the same name, and None means "work it out from the file".

    `context_column` may be several columns, as its flag may be repeated.
    """

    kind: Kind | None = None
    question_column: str | None = None
    answer_column: str | None = None
    rationale_column: str | None = None
    worksheet: str | None = None
    decimal: DecimalMark | None = None
    choice_answers: ChoiceAnswers | None = None
    encoding: str | None = None
    context_column: str | Sequence[str] | None = None
    no_labels: bool = False

    def __post_init__(self) -> None:
        allowed = {"kind": KINDS, "decimal": get_args(DecimalMark), "choice_answers": get_args(ChoiceAnswers)}
        for name, values in allowed.items():
            if getattr(self, name) not in (None, *values):
                raise BadInput(f"{_flag(name)} is one of {', '.join(values)}, not {getattr(self, name)!r}.")
        if self.no_labels and self.answer_column:
            raise BadInput("--no-labels reads no answers. Leave out either it or --answer-column.")

    @property
    def context_columns(self) -> tuple[str, ...]:
        return (self.context_column,) if isinstance(self.context_column, str) else tuple(self.context_column or ())

    @property
    def variables(self) -> tuple[str, ...]:
        return ()

    @property
    def data_variables(self) -> Collection[str]:
        return ()

    @property
    def replies(self) -> ReplyFields:
        return ReplyFields()

    def with_variables(
        self, names: Sequence[str], replies: ReplyFields | None = None, as_data: Collection[str] = ()
    ) -> SheetOptions:
        """For a prompt file: the columns of these names, together, are the question, and `replies` are graded.

        The prompt takes those that are named in `as_data` as lists or objects.
        """
        own: dict[str, Any] = {"variables": tuple(names), "data_variables": as_data, "replies": replies or self.replies}
        return _ForPromptFile(**{**vars(self), **own})

    def as_given(self) -> dict[str, Any]:
        """The options that are set, as JSON can hold them."""
        values = {field.name: getattr(self, field.name) for field in fields(SheetOptions)}
        return {name: value for name, value in (values | {"context_column": [*self.context_columns]}).items() if value}

    def flags_given(self) -> list[str]:
        """The flags that are set, among those that only a file can take."""
        names = (field.name for field in fields(SheetOptions) if field.name != "no_labels")
        return [_flag(name) for name in names if getattr(self, name) is not None]


@dataclass(frozen=True, kw_only=True)
class _ForPromptFile(SheetOptions):
    variables: tuple[str, ...] = ()
    data_variables: Collection[str] = ()
    replies: ReplyFields = ReplyFields()


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
