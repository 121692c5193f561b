"""The formats of a prompt's replies, and finding out which one a prompt has."""

from programs.prompt_file.replies.base import ReplyFormat, ReplyParts
from programs.prompt_file.replies.json_format import JsonFormat
from programs.prompt_file.replies.prose_format import FreeTextFormat, ProseFormat
from programs.prompt_file.replies.tag_format import TagFormat

__all__ = ["FORMATS", "FreeTextFormat", "JsonFormat", "ProseFormat", "ReplyFormat", "ReplyParts", "TagFormat"]

FORMATS: dict[str, type[ReplyFormat]] = {
    "json": JsonFormat,
    "tags": TagFormat,
    "text": ProseFormat,
    "free text": FreeTextFormat,
}
