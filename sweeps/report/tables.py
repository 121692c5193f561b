"""Tables, described once for the terminal (`cli.console.say_table`) and for the pages (`table` in parts.html)."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sweeps import wording
from sweeps.report import facts, published
from sweeps.runs.result import AccuracyRow, PartsRow, PromptRow, RepliesRow, Result
from sweeps.runs.words import explanations, names
from sweeps.wording import NOTHING, clipped, dollars, duration, number, percent, percent_range


@dataclass(frozen=True)
class Cell:
    """A cell's text. Only a page shows its `note`, `tags` and `link`, and its `style`, which is a CSS class."""

    text: str
    note: str = ""
    tags: Sequence[str] = ()
    link: str | None = None
    style: str = ""


Cells = Mapping[str, Cell | str | None]


@dataclass(frozen=True)
class TextTable:
    """Rows that each have a name, and cells by their headings. A column that is None in every row is left out.

    `title` heads the names, and the columns in `words` are aligned left. A terminal breaks a heading at a newline.
    """

    title: str
    rows: Sequence[tuple[Cell | str, Cells]]
    words: Container[str] = ("faults", "")

    @property
    def headings(self) -> list[str]:
        known = dict.fromkeys(heading for _, cells in self.rows for heading in cells)
        return [heading for heading in known if any(cells.get(heading) is not None for _, cells in self.rows)]

    @property
    def lines(self) -> list[list[Cell]]:
        """Each row's name and then its cells, with a dash for a missing one."""
        headings = self.headings
        return [[_cell(name), *(_cell(cells.get(heading)) for heading in headings)] for name, cells in self.rows]


def _cell(value: Cell | str | None) -> Cell:
    return value if isinstance(value, Cell) else Cell(NOTHING if value is None else value)


def score_cells(row: AccuracyRow, measure: str = "accuracy") -> Cells:
    score = Cell(percent(row.accuracy), style="main")
    return {measure: score, "95%\ninterval": percent_range(row.interval), "n": number(row.n)}


def faults(row: RepliesRow) -> str | None:
    counts = {"unreadable": row.unreadable, "truncated": row.truncated, "failed": row.failed}
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count) or None


def scores(result: Result, prompts: Iterable[PromptRow], *, held_out: bool, in_full: bool = False) -> TextTable:
    """Each prompt's measures, on the held-out or the search questions. `in_full` adds steps and times."""
    rows = []
    for row in prompts:
        got = row.holdout if held_out and row.holdout else row
        is_timed = in_full and got.median_seconds is not None
        cells = {
            **score_cells(got, result.measure),
            "reply\ntokens": number(got.reply_tokens),
            "of those\nthinking": number(got.reasoning_tokens) if facts.thinks(result) else None,
            "steps\nwritten": number(got.steps_written, 1) if in_full else None,
            "prompt\ntokens": number(got.prompt_tokens),
            "to serve\n1,000": dollars(got.cost_per_1000) if result.is_priced and got.replies else None,
            "cost in\ntokens": number(result.cost_of(got)) if not result.is_priced else None,
            "median\ntime": duration(got.median_seconds) if is_timed else None,
            "95th\npercentile": duration(got.p95_seconds) if is_timed else None,
            "faults": f"ruled out: {clipped(row.ruled_out, 400)}" if row.ruled_out else faults(got),
        }
        rows.append((Cell(row.label, names.meaning(row), explanations.tags(result, row, held_out=held_out)), cells))
    return TextTable("Search" if not held_out else "Held out" if result.settings.held_out else "Test", rows)


def breakdowns(result: Result) -> Iterator[tuple[str, str, PartsRow, TextTable]]:
    """The held-out result by group and by field: each one's id on the page, its title, its figures and its table."""
    if by := result.breakdown:
        gain = "true gain" if result.agreement and result.agreement.labels_decide else "gain"
        column = by.column[:80]
        yield "breakdown", f"Held-out {result.measure} by {column}", by, _parts(by, column, gain)
    if fields := result.fields:
        yield "fields", "How often each field is right", fields, _parts(fields)
    if fields := result.unlabelled_fields:
        yield "unlabelled-fields", "How often each field agrees with the baseline", fields, _parts(fields)


def _parts(by: PartsRow, title: str = "field", gain: str = "gain") -> TextTable:
    rows = []
    for group in by.groups:
        cells: Cells = {
            "n": number(group.n),
            "baseline": percent(group.before),
            "this prompt": percent(group.after),
            gain: Cell(wording.gain(group.gain), style="main"),
            f"{wording.confidence(by.confidence)} interval": wording.gain_range(group.interval),
            "": Cell("loses" * group.loses, style="wrong"),
        }
        rows.append((group.value[:80], cells))
    return TextTable(title, rows)


def in_the_paper(dataset: str) -> TextTable:
    """The paper's accuracy for each method on a built-in dataset, without and with more steps."""
    rows = [
        (method, {"as it is": percent(plain), "with more steps": percent(longer), "gain": wording.gain(longer - plain)})
        for method, plain, longer in published.comparisons(dataset)
    ]
    return TextTable("method", rows)
