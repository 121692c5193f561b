"""Which figures the paper's experiments get."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweeps.report.figure_files import figure_files
from sweeps.report.paper import outline
from sweeps.report.rendering import pictures
from sweeps.runs.paper_result import CurveRow, PaperResult, RunRow
from sweeps.wording import last_part

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Sketch:
    """`drawing` names a function of `figures`, which is given `inputs` and nothing else."""

    name: str
    title: str
    experiments: Sequence[str]
    drawing: str
    inputs: dict[str, Any]


def paper_figures(
    folder: Path, result: PaperResult, *, redraw: bool
) -> tuple[dict[str, bytes | None], dict[str, list[dict[str, Any]]]]:
    """What `figures/` should hold, and each experiment's pictures."""
    sketches = {sketch.name: sketch for sketch in _sketches(result)}

    def drawing(name: str) -> Figure:
        from sweeps.report.paper import figures

        return figures.DRAWINGS[sketches[name].drawing](**sketches[name].inputs)

    inputs = {name: [sketch.inputs, result.made.stepdial] for name, sketch in sketches.items()}
    files = figure_files(folder, inputs, drawing, redraw=redraw)
    drawn = pictures(files)
    shown: dict[str, list[dict[str, Any]]] = {}
    for sketch in (sketch for sketch in sketches.values() if sketch.name in drawn):
        for experiment in sketch.experiments:
            shown.setdefault(experiment, []).append(drawn[sketch.name] | {"title": sketch.title})
    return files, shown


def _sketches(result: PaperResult) -> Iterator[Sketch]:
    models = list(outline.by_model(result.runs))
    sources = outline.by_source(result.runs)
    source_slugs, model_slugs = _slugs(list(sources)), _slugs(models)
    experiments = [experiment.name for experiment in result.experiments]

    def about(runs: Sequence[RunRow]) -> dict[str, Any]:
        return {"models": models, "places": [models.index(run.model.name) for run in runs]}

    for source, runs in sources.items():
        slug = source_slugs[source]
        if swept := [run for run in runs if outline.curve(run) and {*run.experiments} & {*outline.CURVES}]:
            shown_in = [name for name in outline.CURVES if any(name in run.experiments for run in swept)]
            sweeps = [
                CurveRow(curve=outline.curve(run), best=sweep.best, indistinguishable=sweep.indistinguishable)
                for run in swept
                if (sweep := run.sweep)
            ]
            inputs = about(swept) | {"sweeps": sweeps, "questions": outline.searched(result)}
            yield Sketch(f"curve-{slug}", source, shown_in, "curves", inputs)
        for experiment in (name for name in experiments if name not in outline.CURVES):
            tabled = [run for run in runs if any(row.n for row in run.tables.get(experiment, ()))]
            if lines := [line for line in outline.rows_side_by_side(tabled, experiment) if any(line.rows)]:
                inputs = about(tabled) | {"lines": lines, "questions": outline.scored(result)}
                yield Sketch(f"{_slug(experiment)}-{slug}", source, [experiment], "dots", inputs)
        for run in (run for run in runs if run.activations):
            name = f"activations-{slug}" + (f"--{model_slugs[run.model.name]}" if len(models) > 1 else "")
            inputs = {"measured": run.activations}
            yield Sketch(name, outline.run_title(run), ["activations"], "activations", inputs)


def _slug(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", last_part(name).lower())[:40].strip("-")


def _slugs(names: Sequence[str]) -> dict[str, str]:
    slugs = [_slug(name) for name in names]
    return {
        name: slug if slug and slugs.count(slug) == 1 else f"{slug}_{number}"
        for number, (name, slug) in enumerate(zip(names, slugs, strict=True), 1)
    }
