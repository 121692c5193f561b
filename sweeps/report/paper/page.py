"""Writing the `report.html` and the figures of the paper's experiments."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from stepdial.errors import StorageError
from stepdial.files import OutputFolder
from sweeps.report import facts
from sweeps.report.paper import outline
from sweeps.report.rendering import Sketch, figure_files, pictures, rendered_page
from sweeps.runs.files import paper_result
from sweeps.runs.paper_result import PaperResult
from sweeps.wording import clipped, last_part

# These keep the page of many runs to a few megabytes.
LONGEST_TEXT = 1_000
MOST_CHANGES = 8


def write_paper_report(folder: Path) -> Path:
    """Write `report.html` and `figures/` into the folder, but over no file that the user has changed."""
    result = outline.named_apart(paper_result(folder))
    OutputFolder(folder).write(paper_report_files(folder, result, redraw=False), "keep")
    return folder / "report.html"


def paper_report_files(folder: Path, result: PaperResult, *, redraw: bool) -> dict[str, bytes | None]:
    changes = {run.name: _changes(folder / "prompts" / f"{run.name}.jsonl") for run in result.runs}
    pages = {run.name: f"runs/{run.name}/report.html" for run in result.runs}
    links = {name: quote(page) for name, page in pages.items() if (folder / page).is_file()}
    sketches: dict[str, Sketch] = {}
    placed: dict[str, dict[str, str]] = defaultdict(dict)
    for experiment, name, title, sketch in _sketches(result):
        sketches[name], placed[experiment][name] = sketch, title
    files = figure_files(folder, sketches, result.made.stepdial, redraw=redraw)
    shown = {"changes": changes, "links": links, "placed": placed, "figures": pictures(files)}
    return files | {"report.html": rendered_page("paper.html", result=result, outline=outline, **shown)}


def _changes(file: Path) -> dict[str, list[dict[str, Any]]]:
    """What each ablation changed in its first demos, by prompt. A result may be passed on without the file."""

    def shown(changes: list[dict[str, str]]) -> list[dict[str, Any]]:
        return [
            {side: clipped(change[side], LONGEST_TEXT) for side in ("before", "after")} | {"demo": number}
            for number, change in enumerate(changes[:MOST_CHANGES], 1)
            if change["kind"]
        ]

    if not file.is_file():
        return {}
    try:
        with file.open(encoding="utf-8", newline="\n") as lines:
            return {prompt["name"]: shown(prompt["changes"]) for prompt in map(json.loads, lines)}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StorageError(
            f"{file} is damaged. Delete it, or run the same command again: it is rebuilt at no cost."
        ) from error


def _sketches(result: PaperResult) -> Iterator[tuple[str, str, str, Sketch]]:
    """Each figure, after its experiment, file name and title. Each lists every model, so that colours are constant."""
    sources, models = outline.by_source(result.runs), _slugs(list(outline.by_model(result.runs)))
    for source, slug in _slugs(list(sources)).items():
        runs = sources[source]
        for experiment in (each.name for each in result.experiments):
            if experiment in outline.CURVES:
                sweeps = {run.model.name: run.sweep for run in runs if run.sweep and experiment in run.experiments}
                points = {model: sweeps[model].points if model in sweeps else [] for model in models}
                if any(points.values()):
                    best = {model: sweep.best for model, sweep in sweeps.items()}
                    label = f"{result.searched.capitalize()} accuracy"
                    yield experiment, f"curve-{slug}", source, Sketch("curves", (points, label, best))
            elif labels := outline.labels(runs, experiment):
                tables = {run.model.name: run.tables.get(experiment, []) for run in runs}
                rows = {model: list(filter(facts.measured, tables.get(model, []))) for model in models}
                sketch = Sketch("accuracies", (labels, rows, result.scored))
                yield experiment, f"{_slug(experiment)}-{slug}", source, sketch
        for run in (run for run in runs if run.activations):
            name = f"activations-{slug}" + f"--{models[run.model.name]}" * (len(models) > 1)
            yield "activations", name, run.title, Sketch("activations", (run.activations,))


def _slug(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", last_part(name).lower())[:40].strip("-")


def _slugs(names: Sequence[str]) -> dict[str, str]:
    """A distinct file name for each name."""
    slugs = [_slug(name) for name in names]
    return {
        name: slug if slug and slugs.count(slug) == 1 else f"{slug}_{number}"
        for number, (name, slug) in enumerate(zip(names, slugs, strict=True), 1)
    }
