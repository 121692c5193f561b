"""Which other columns a model has to see beside the question, and which long ones it will not see."""

import re
import shlex
from collections.abc import Collection, Sequence

from stepdial.tasks.sheets.names import candidates, is_usual_name, may_name_context
from stepdial.tasks.sheets.table import Row, as_text, cell_at, mostly
from stepdial.tasks.wording import quoted

_SAMPLE_ROWS = 2000
_LONG_TEXT = 30
_IDENTIFIER = re.compile(r"[\w./\\:#?=&%+@-]*(?: [\w.:-]+)?", re.ASCII)


def context_columns(header: Sequence[str], body: Sequence[Row], question: int, taken: Collection[int]) -> list[int]:
    """In the file's order. A column that repeats the question, like Alpaca's `text`, may hold the answer too."""
    free = [at for at in range(len(header)) if at not in taken]
    certain = [at for at in free if is_usual_name(header[at], "context")]
    likely = [at for at in free if at not in certain and may_name_context(header[at])]
    asking = [question, *candidates(header, "instruction")]
    return sorted([*certain, *(at for at in likely if _new_texts(body, at, asking))])


def left_out(header: Sequence[str], body: Sequence[Row], sent: Sequence[int], taken: Collection[int]) -> list[str]:
    """A warning for each column of long text that has no role."""
    warnings = []
    for at in range(len(header) or len(body[0][1])):
        name = header[at] if header else ""
        # promptfoo's own columns start with two underscores, and a rationale is unused only if the user says so.
        if at in taken or name.startswith("__") or candidates([name], "rationale"):
            continue
        texts = _new_texts(body, at, sent)
        if texts and sum(map(len, texts)) >= _LONG_TEXT * len(texts):
            flag = f"--context-column {shlex.quote(name or str(at + 1))}"
            warnings.append(
                f"The model will not see column {quoted(name) if name else at + 1}, which holds text such as "
                f"{quoted(texts[0])}. If the questions need it, pass {flag}."
            )
    return warnings


def _new_texts(body: Sequence[Row], position: int, others: Sequence[int]) -> list[str]:
    """A sample of the column, unless it mostly holds identifiers or repeats one of the other columns."""
    rows = [row for _, row in body[:: len(body) // _SAMPLE_ROWS + 1] if cell_at(row, position)]
    texts = [as_text(row[position]) for row in rows]
    known = [
        _IDENTIFIER.fullmatch(text) or any(_overlap(text, as_text(cell_at(row, at))) for at in others)
        for text, row in zip(texts, rows, strict=True)
    ]
    return [] if mostly(known) else texts


def _overlap(text: str, other: str) -> bool:
    """A short question may be a word of its passage, which is no repeat."""
    return text in other or (other.count(" ") > 1 and other in text)
