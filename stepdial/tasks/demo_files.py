"""Demo files: Auto-CoT's format, and the output of `stepdial demos --json`."""

import json
import re
from pathlib import Path
from typing import Any

from stepdial.demos import BASE, Demo, Step
from stepdial.errors import BadInput
from stepdial.tasks.sheets.contents import decode, read_bytes
from stepdial.text.sentences import without_calculator_marks

FORMAT = 1
_SHAPE = '{"demos": [{"question": ..., "steps": [...], "answer": ...}]}'
_TRIGGER = re.compile(r"^\s*(?:A:\s*)?(?:Let['’]s think step by step[.:]?\s*)?", re.IGNORECASE)


def load_demos(path: str | Path) -> tuple[Demo, ...]:
    path = Path(path)
    try:
        document = json.loads(decode(read_bytes(path))[0], parse_float=str)
        return tuple(_demo(entry, number) for number, entry in enumerate(_entries(document), 1))
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not valid JSON ({error}). A demo file looks like {_SHAPE}.") from error


def _entries(document: Any) -> list[Any]:
    turns = document.get("messages") if isinstance(document, dict) else document
    if isinstance(turns, list) and any(isinstance(turn, dict) and "role" in turn for turn in turns):
        raise BadInput("It holds a chat's messages, not demos. Give it as --prompt, with a {{ column }} variable.")
    if isinstance(document, dict):
        if document.get("format", FORMAT) != FORMAT:
            raise BadInput(
                f"It has format {document['format']}, and this version reads format {FORMAT}. Upgrade stepdial."
            )
        document = document.get("demos", document.get("demo"))
    if not isinstance(document, list) or not document:
        raise BadInput(f"It holds no demos. A demo file looks like {_SHAPE}, or is in Auto-CoT's format.")
    return document


def _demo(entry: Any, number: int) -> Demo:
    if not isinstance(entry, dict):
        raise BadInput(f"Demo {number} is not an object. A demo file looks like {_SHAPE}.")
    question = _text(entry.get("question"))
    if "steps" not in entry:
        question = question.removeprefix("Q:").removesuffix("\nA:").strip()
    # Auto-CoT shows the model pred_ans, the answer that the rationale reaches, even where gold_ans differs.
    answer = _text(entry.get("answer")) or _text(entry.get("pred_ans")) or _text(entry.get("gold_ans"))
    if isinstance(entry.get("steps"), list):
        demo = Demo(question, tuple(_step(step, number) for step in entry["steps"]), answer)
    else:
        rationale = without_calculator_marks(_TRIGGER.sub("", _text(entry.get("rationale"))))
        demo = Demo.from_text(question, rationale, answer)
    for name, value in (("question", demo.question), ("steps or rationale", demo.steps), ("answer", demo.answer)):
        if not value:
            raise BadInput(f"Demo {number} has no {name}. Fill it in, or remove the demo.")
    return demo


def _step(step: Any, number: int) -> Step:
    text, origin = (step.get("text"), step.get("origin")) if isinstance(step, dict) else (step, BASE)
    if not _text(text):
        raise BadInput(f'Demo {number} has a step with no text. A step is a sentence, or {{"text": ...}}.')
    return Step(" ".join(_text(text).split()), _text(origin) or BASE)


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    # The round trip replaces half a surrogate pair, which JSON allows and no file or request can carry.
    return str(value).encode(errors="replace").decode().strip() if isinstance(value, str | int) else ""
