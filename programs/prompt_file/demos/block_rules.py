"""Rules that stand with the demos of a text and must outlive them: a note after an answer, or a bad example."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from programs.prompt_file.demos.block_ends import is_a_value
from programs.prompt_file.demos.block_parts import Block
from programs.prompt_file.names import BAD, plain_name
from programs.prompt_file.sections import trimmed

_ENDING = re.compile(
    r"</(?P<tag>[\w-]+)>|(?:\banswer is\b|\\boxed|^####)[^<\n]*|\}$|^(?P<label>[^\n:<]{1,40}):(?=(?P<value>.*))",
    re.IGNORECASE | re.MULTILINE,
)
_WARNS = re.compile(
    rf"\b{BAD}[ -]?examples?\b|(?:^|[(\"'])\W*{BAD}(?:\W*$|[)\"'])|(?:\bnever|\bnot|n't) (?:do this|to do)\W*$",
    re.IGNORECASE | re.MULTILINE,
)


def with_asides(text: str, blocks: Sequence[Block], ends: Sequence[int]) -> list[Block]:
    """Where most demos end with their answer, what another has between its answer and its end is a rule."""
    endings = [dict(_endings(text, block.reply[0], end)) for block, end in zip(blocks, ends, strict=True)]
    last = Counter(name for own, end in zip(endings, ends, strict=True) for name, at in own.items() if at == end)
    usual = [name for name, count in last.items() if 2 * count >= len(blocks) and all(name in own for own in endings)]
    found = []
    for block, own, end in zip(blocks, endings, ends, strict=True):
        start = max((own[name] for name in usual), default=end)
        lines = text[start:end].strip().splitlines()
        # More values are more of the answer.
        if all(is_a_value(line) and not re.search("[:<]", line) for line in lines):
            found.append(block)
        else:
            found.append(block._replace(reply=(block.reply[0], min(block.reply[1], start)), aside=(start, end)))
    return found


def without_bad_examples(text: str, start: int, blocks: Sequence[Block]) -> list[Block]:
    """The blocks but those that the lines above them warn against."""
    found, are_bad = [], False
    for block in blocks:
        above = text[start : block.parts[0].inside[0]].strip().splitlines()
        lead = "\n".join([line for line in above if line.strip()][-3:])
        warning = None if re.search(r"(?i)good (?:and|or)", lead) else _WARNS.search(lead)
        is_bad = bool(warning) or (are_bad and not text[start : block.whole[0]].strip())
        are_bad = not warning[0].lower().endswith("example") if warning else is_bad
        found += [] if is_bad else [block]
        start = block.whole[1]
    return found


def _endings(text: str, start: int, end: int) -> Iterator[tuple[str, int]]:
    """Each closing tag, label of one value and stated answer, by its name and with where it ends."""
    for each in _ENDING.finditer(text[start:end]):
        if not each["label"]:
            yield each["tag"] or "", trimmed(text, start + each.start(), start + each.end())[1]
        elif re.search(r"\w", each["value"]) and is_a_value(each["value"].strip("* ")):
            yield plain_name(each["label"]), trimmed(text, start + each.start(), start + each.end("value"))[1]
