"""The formats of prompt files, one in each module, and which of them a file has."""

import re
from pathlib import PurePath

from programs.prompt_file.documents import Document, Markup
from programs.prompt_file.formats.base import FileFormat
from programs.prompt_file.formats.github_models import GITHUBS_KEYS, GitHubModelsFile
from programs.prompt_file.formats.refused import refuse_by_keys
from programs.prompt_file.formats.request import RequestFile
from programs.prompt_file.formats.role_lines import RoleLinesFile, has_role_lines
from programs.prompt_file.formats.text import TextFile, TextsFile, texts_in
from stepdial.models.wire import Api

_JINJAS = (".j2", ".jinja", ".jinja2")
_MARKUPS: dict[str, Markup] = {".json": "json", ".yaml": "yaml", ".yml": "yaml"}
_OPENS_AS_JSON = re.compile(r'\s*(?:\[\s*\{\s*"|\{\s*"(?:model|messages)")')


def plain_format(name: str, text: str, api: Api | None) -> FileFormat:
    """A request or one text, whatever else the file looks like."""
    document = _document(name.lower(), text)
    return RequestFile(document, api) if document else TextFile(text)


def format_of(name: str, text: str) -> FileFormat:
    name = name.lower()
    if document := _document(name, text):
        found = _format_of_data(name, document)
    else:
        found = RoleLinesFile(name, text) if has_role_lines(name, text) else TextFile(text)
    if name.endswith(_JINJAS) and not found.engine:
        found.engine = "jinja"
    return found


def _format_of_data(name: str, document: Document) -> FileFormat:
    if not isinstance(data := document.data, dict):
        return RequestFile(document)
    refuse_by_keys(data)
    is_githubs = name.endswith((".prompt.yml", ".prompt.yaml")) or data.keys() & GITHUBS_KEYS
    if is_githubs and isinstance(data.get("messages"), list):
        return GitHubModelsFile(document)
    return TextsFile(document, texts) if (texts := texts_in(data)) else RequestFile(document)


def _document(name: str, text: str) -> Document | None:
    suffixes = [suffix for suffix in PurePath(name).suffixes if suffix not in _JINJAS]
    markup = _MARKUPS.get("".join(suffixes[-1:])) or ("json" if _OPENS_AS_JSON.match(text) else None)
    return Document.parse(text, markup) if markup else None
