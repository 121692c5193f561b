"""Reading JSON and YAML within limits, and saving them with other values and the layout that they had."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any, Literal

import yaml

from programs.prompt_file.nodes import Edit, Node, edited, json_nodes, separator, written_as, yaml_nodes
from stepdial.errors import BadInput

Markup = Literal["json", "yaml"]
MOST_DEPTH = 100
MOST_FROM_ALIASES = 200_000


@dataclass(frozen=True)
class Document:
    """`data` is what the `text` holds."""

    text: str
    markup: Markup
    data: Any

    @classmethod
    def parse(cls, text: str, markup: Markup) -> "Document":
        try:
            data = json.loads(text) if markup == "json" else _from_yaml(text)
            _check_depth(data)
            # YAML's dates and aliases become what a request can carry.
            return cls(text, markup, json.loads(json.dumps(data, default=str, allow_nan=False)))
        except BadInput:
            raise
        except RecursionError:
            raise BadInput(
                f"It is nested more than {MOST_DEPTH} levels deep, which is the limit. Flatten it."
            ) from None
        except (ValueError, TypeError, LookupError, AttributeError, yaml.YAMLError) as error:
            is_bare = re.search(r"""(?:^\s*[\w-]*|"):\s*\{\{""", text, re.MULTILINE)
            fix = 'A variable must stand inside a quoted string, as in "{{ question }}".' if is_bare else "Mend that."
            cause = " ".join(str(error).split())[:200]
            raise BadInput(f"It is not valid {markup.upper()}: {cause}. {fix}") from None

    def holding(self, wanted: Any, key: str | None = None, sources: Sequence[int] = ()) -> str:
        """The text, edited in place to hold other data. YAML whose anchors do not survive that is written anew.

        `sources` has, for each item of the list under `key` or of the whole list, the old item that it is a copy of.
        """
        if wanted == self.data:
            return self.text
        with suppress(BadInput, LookupError, ValueError):
            root = json_nodes(self.text) if self.markup == "json" else yaml_nodes(self.text)
            turns = root.children.get(key, root) if sources else None
            text = edited(self.text, self._edits(root, self.data, wanted, turns, sources))
            if Document.parse(text, self.markup).data == wanted:
                return text
        if self.markup == "json":
            return json.dumps(wanted, indent=2, ensure_ascii=False) + "\n"
        return yaml.safe_dump(wanted, sort_keys=False, allow_unicode=True, width=120)

    def _edits(
        self, node: Node, old: Any, new: Any, turns: Node | None = None, sources: Sequence[int] = ()
    ) -> Iterator[Edit]:
        text, children = self.text, node.children
        if old == new:
            return
        if node is turns and isinstance(old, list):
            yield children[0].start, children[len(old) - 1].end, self._copies(node, old, new, sources)
        elif isinstance(old, dict) and isinstance(new, dict) and old and old.keys() <= new.keys():
            for key in (key for key in old if old[key] != new[key]):
                yield from self._edits(children[key], old[key], new[key], turns, sources)
            end, quote = max(child.end for child in children.values()), json.dumps if self.markup == "json" else str
            added = (f"{separator(text, node)}{quote(key)}: {json.dumps(new[key])}" for key in new if key not in old)
            yield end, end, "".join(added)
        elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
            for index, child in children.items():
                yield from self._edits(child, old[index], new[index])
        else:
            is_a_bare_word = text[node.start].isalpha() and self.markup == "yaml" and new in ("user", "assistant")
            yield node.start, node.end, new if is_a_bare_word else written_as(new, node, text)

    def _copies(self, parent: Node, old: list[Any], new: list[Any], sources: Sequence[int]) -> str:
        text, items, written = self.text, parent.children, ""
        for at, (source, value) in enumerate(zip(sources, new, strict=True)):
            item = items[source]
            # What stood before an item, such as a comment, stays with its last copy. The others are new demos.
            keeps_its_gap = source > 0 and source not in sources[at + 1 :]
            gap = text[items[source - 1].end : item.start] if keeps_its_gap else separator(text, parent)
            inside = self._edits(item, old[source], value)
            written += (gap if written else "") + edited(text[: item.end], inside)[item.start :]
        return written


def _from_yaml(text: str) -> Any:
    """Its aliases are measured before they are written out."""

    @cache
    def size(node: yaml.Node) -> int:
        if isinstance(node, yaml.ScalarNode):
            return 1 + len(node.value)
        return 1 + sum(map(size, chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value))

    loader = yaml.SafeLoader(io.StringIO(text))  # Given a stream, its errors quote no line, which might hold a key.
    root = loader.get_single_node()
    if root and size(root) > 2 * len(text) + MOST_FROM_ALIASES:
        raise BadInput(
            f"Its aliases expand to over {MOST_FROM_ALIASES:,} characters plus twice the file's length, which is the "
            "limit. Use fewer of them."
        )
    return root and loader.construct_document(root)


def _check_depth(value: Any, depth: int = 0) -> None:
    if depth > MOST_DEPTH:
        raise RecursionError
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, depth + 1)
