"""What every format of prompt file gives: the request that it stands for, and itself with other messages."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import reduce
from operator import getitem
from typing import Any

from programs.prompt_file.formats.request_keys import check_keys
from programs.prompt_file.placeholders import Engine
from stepdial.models.wire import WIRE_FORMATS, WireFormat

Message = dict[str, Any]
Path = tuple[Any, ...]
# Keys that tell people about a prompt, and that no library sends.
DESCRIPTIVE = {"$schema", "author", "authors", "description", "id", "metadata", "name", "tags", "title", "version"}


class FileFormat(ABC):
    """One file, as its format reads it. Its texts are in the file's own template syntax.

    `data` is what it holds as JSON or YAML, and `prose` has the keys of that which are text and no setting.
    `engine` fills in its variables, where the format says which does.
    """

    body: dict[str, Any]
    data: Any = None
    prose: Sequence[str] = ()
    wire: WireFormat = WIRE_FORMATS["chat"]
    engine: Engine | None = None

    @abstractmethod
    def saved_with(self, messages: Sequence[Message], sources: Sequence[int], settings: Mapping[str, Any]) -> str:
        """The file's text with these messages, and with those of the settings that it has a place for.

        `sources` has, for each message, the number of the file's own that it is a copy of.
        """

    def sent(self, messages: list[Message]) -> list[Message]:
        """The messages as the format's library sends them, once they are filled in."""
        return messages

    def check(self) -> None:
        check_keys(self.wire.settings(self.body))


def with_values(data: Any, values: Mapping[Path, Any]) -> Any:
    data = deepcopy(data)
    for path, value in values.items():
        reduce(getitem, path[:-1], data)[path[-1]] = value
    return data
