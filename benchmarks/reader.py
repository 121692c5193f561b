"""Right answers that each reader finds in recorded replies, and reading time on hostile ones.

    python benchmarks/reader.py REPLIES.jsonl

Each line of the file holds `source`, `kind`, `output`, `gold` and, for a choice, `choices`. The replies behind the
manual's figures were recorded by Tebmer/Rereading-LLM-Reasoning (0dbad50, Apache-2.0) and veronica320/Faithful-COT
(3017843, MIT).
"""

from __future__ import annotations

import argparse
import json
import re
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from stepdial.answers import KINDS, Reader, extract, same_answer
from stepdial.text.sentences import split_steps

SIZES = (250_000, 1_000_000)
CLOSING = re.compile(r"The answer is [^\n]{1,14}$")
CHOICES = {"A": "12 km/h", "B": "a kettle", "C": "None of these"}
# An opening, then a piece that is repeated up to the size.
HOSTILE = {
    "digits": ("The answer is ", "9"),
    "separators": ("", "1,"),
    "spaces": ("The answer is", " "),
    "full stops": ("", "."),
    "short sentences": ("", "A. 1. "),
    "asterisks": ("Answer: ", "*"),
    "empty statements": ("", "The answer is "),
    "statements": ("", "The answer is 5. "),
    "unfinished statements": ("", "answer to the "),
    "open boxes": ("", "\\boxed{"),
    "open fractions": ("The answer is ", "\\frac{"),
    "think tags": ("", "<think>a</think>b"),
    "answer tags": ("", "<answer>1 "),
    "closed boxes": ("", "\\boxed{1}, "),
    "formulas": ("", "So $2x$. "),
    "brackets": ("The answer is ", ") "),
    "question labels": ("", "\nQuestion: again"),
    "corrections": ("The answer is 5. ", "Wait, sorry, it is "),
    "options": ("", "(A) or "),
}


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def read_all(rows: list[dict[str, Any]], reader: Reader) -> list[str | None]:
    return [extract(row["output"], row["kind"], row.get("choices"), reader=reader) for row in rows]


def count_right(rows: list[dict[str, Any]], answers: list[str | None]) -> int:
    return sum(same_answer(answer, row["gold"], row["kind"]) for row, answer in zip(rows, answers, strict=True))


def print_recorded(path: Path) -> None:
    sources = defaultdict(list)
    with path.open(encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            sources[row["source"]].append(row)
    print("| source | replies | right, commit | right, paper | unreadable, commit | µs a reply, commit |")
    print("|---|---|---|---|---|---|")
    for source, rows in sources.items():
        answers = read_all(rows, "commit")
        ours, papers = count_right(rows, answers), count_right(rows, read_all(rows, "paper"))
        each = seconds(partial(read_all, rows, "commit")) / len(rows) * 1e6
        print(f"| {source} | {len(rows):,} | {ours:,} | {papers:,} | {answers.count(None)} | {each:.0f} |")
    print_without_closing([row["output"] for rows in sources.values() for row in rows if row["kind"] == "number"])


def print_without_closing(replies: list[str]) -> None:
    pairs = [(reply, reply[: closing.start()]) for reply in replies if (closing := CLOSING.search(reply))]
    same = sum(extract(whole, "number") == extract(cut, "number") for whole, cut in pairs)
    print(f"\nWith the closing statement cut off, {same:,} of {len(pairs):,} number replies read the same.")


def print_hostile() -> None:
    print("\nCPU seconds at 0.25 MB and 1 MB. Linear time is four times as long at the second size.\n")
    print("| reply | extract, slowest kind | split_steps |\n|---|---|---|")
    for name, (opening, piece) in HOSTILE.items():
        replies = [opening + piece * (size // len(piece)) for size in SIZES]
        reading = [max(seconds(partial(extract, reply, kind, CHOICES)) for kind in KINDS) for reply in replies]
        splitting = [seconds(partial(split_steps, reply)) for reply in replies]
        print(f"| {name} | {reading[0]:.3f}, {reading[1]:.3f} | {splitting[0]:.3f}, {splitting[1]:.3f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("replies", type=Path, help="a JSON Lines file of recorded replies")
    print_recorded(parser.parse_args().replies)
    print_hostile()
