"""Writing the demos inside a text again: with other replies, fewer of them, or new ones in the layout of the old."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from programs.prompt_file.demos.block_parts import Block
from programs.prompt_file.demos.blocks import INTRODUCTION
from programs.prompt_file.demos.shots import Shot
from programs.prompt_file.jinja import escaped

# A question and its reply.
NewDemo = tuple[str, str]

_LEADS_ON = re.compile(r"\s*(?:(?:#+ )?[^\n.]{0,30}\b(?:another|more|examples?)\b[^\n.]{0,20}\s*)?", re.IGNORECASE)
_TITLE = re.compile(r"(?<=\d)(?<!^\d)(?<! {2}\d)(?:[:.]| [-–—]| \() *\w[^\n*]*(?=\**\n)")
_OPENS = re.compile(r"[ \t]*(?:<[\w-]+>|```\w*)")
_EMPTY_FENCE = re.compile(r"```\w*\s*```")
_ENDS_THEM = re.compile(r"\A\s*[^\w\n]*end (?:of )?(?:the )?examples?[^\w\n]*$", re.IGNORECASE | re.MULTILINE)


def with_blocks(text: str, replies: Mapping[Shot, str | None], added: Sequence[NewDemo], hint: str = "") -> str:
    """The text with each shot's reply, or without the shot if that is None. The `hint` goes ahead of them all."""
    blocks = {shot: shot.block for shot in replies if shot.block}
    spans = [block.whole for block in blocks.values()]
    gaps = [text[before[1] : after[0]] for before, after in pairwise(spans)]
    usual = next((gap for gap in gaps if not gap.strip()), "\n\n")
    model = next(iter(blocks))
    pieces = [(usual, _new(text, model, blocks[model], demo, number)) for number, demo in enumerate(added, 1)]
    number = len(added)
    for place, ((shot, block), gap) in enumerate(zip(blocks.items(), [usual, *gaps], strict=True), 1):
        if (reply := replies[shot]) is not None:
            written = text[slice(*block.reply)] if reply == shot.reply else _indented(reply, shot)
            number += 1
            pieces.append((gap, _laid_out(text, block, text[slice(*block.asked)], written, place, number)))
        else:
            # A rule between two demos, or after an answer, stays.
            stay = ("" if _LEADS_ON.fullmatch(gap) else gap.strip("\n"), text[slice(*block.aside)].strip())
            pieces += [(usual, rule) for rule in stay if rule]
    if pieces and not _LEADS_ON.fullmatch(pieces[0][0]):
        pieces.insert(0, ("", pieces[0][0].lstrip("\n") + pieces.pop(0)[1]))
    demos = "".join(gap * bool(at) + piece for at, (gap, piece) in enumerate(pieces))
    rules, opening, after = *_apart(text[: spans[0][0]]), text[spans[-1][1] :]
    rules += f"{escaped(hint)}\n\n" if hint else ""
    return rules + opening + demos + after if number else _with_none(rules, opening, demos, after)


def _new(text: str, model: Shot, block: Block, demo: NewDemo, number: int) -> str:
    asked, reply = demo
    written = _laid_out(text, block, escaped(asked), _indented(reply, model), 1, number, keeps_aside=False)
    # A title such as "Example 1: a late parcel" is of the old demo alone.
    return _TITLE.sub("", written, count=1) if _TITLE.search(text, block.whole[0], block.asked[0]) else written


def _laid_out(text: str, block: Block, asked: str, reply: str, was: int, number: int, keeps_aside: bool = True) -> str:
    """A question and a reply with all that stands around those of the block, in which the number `was` is replaced."""
    label = block.parts[0].inside[0] - block.asked[0] if block.parts else 0
    start, end = block.aside if block.aside[1] else (block.whole[1], block.whole[1])
    around = (
        text[block.whole[0] : block.asked[0]] + asked[:label],
        text[block.asked[1] : block.reply[0]],
        text[block.reply[1] : start],
        text[end : block.whole[1]],
    )
    before, between, after, closing = (re.sub(rf"(?<!\d){was}(?!\d)", str(number), each) for each in around)
    return before + asked[label:] + between + reply + after + text[start:end] * keeps_aside + closing


def _indented(reply: str, shot: Shot) -> str:
    return re.sub(r"\n(?=.)", f"\n{shot.indent}", escaped(reply))


def _apart(before: str) -> tuple[str, str]:
    """What stands before the demos: the rules, and then the lines that only introduce them or open their wrapper."""
    start = len(before)
    while rules := before[:start].rstrip():
        line = rules.rfind("\n") + 1
        closes_a_fence = rules.endswith("```") and rules.count("```") % 2 == 0
        if closes_a_fence or not (INTRODUCTION.fullmatch(rules, line) or _OPENS.fullmatch(rules, line)):
            break
        start = line
    return before[:start], before[start:]


def _with_none(rules: str, opening: str, between: str, after: str) -> str:
    """The text with nothing left that announces demos. Their tag stays, since the rules may speak of it."""
    opens = "".join(line for line in opening.splitlines(keepends=True) if _OPENS.fullmatch(line.rstrip()))
    rest = opens + "\n\n".join(filter(None, (between, _ENDS_THEM.sub("", after).lstrip("\n"))))
    if empty := _EMPTY_FENCE.match(rest):
        rest = rest[empty.end() :].lstrip("\n")
    return rules + rest if rest else rules.rstrip()
