"""Which figures the paper's experiments get. A figure is drawn again only when its own numbers have changed."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stepdial.digest import digest
from stepdial.files import write_json, writing_to
from sweeps.report.facts import Row
from sweeps.report.paper import outline
from sweeps.report.rendering import picture

_STAMPS = ".drawn"


@dataclass(frozen=True)
class Sketch:
    """`drawing` names a function of `figures`, which is given `inputs` and nothing else."""

    name: str
    title: str
    experiments: Sequence[str]
    drawing: str
    inputs: Row


def paper_figures(folder: Path, result: Row, *, redraw: bool) -> dict[str, list[Row]]:
    """Brings the folder up to date, and gives each experiment's pictures."""
    sketches = {sketch.name: sketch for sketch in _sketches(result)}
    version = result["made"]["stepdial"]
    pictures: dict[str, list[Row]] = {}
    with writing_to(folder):
        last = _last_stamps(folder)
        for file in _files(folder):
            if file.stem in last and file.stem not in sketches:
                file.unlink()
        if stale := [s for name, s in sketches.items() if redraw or last.get(name) != _stamp(folder, s, version)]:
            # An interruption must not leave a new figure under an old stamp.
            write_json(folder / _STAMPS, last | dict.fromkeys(sketch.name for sketch in stale))
            _draw(stale, folder)
        if sketches or last:
            write_json(folder / _STAMPS, {name: _stamp(folder, sketch, version) for name, sketch in sketches.items()})
        for name, sketch in sketches.items():
            if (file := folder / f"{name}.png").is_file():
                for experiment in sketch.experiments:
                    pictures.setdefault(experiment, []).append(picture(file.read_bytes()) | {"title": sketch.title})
    return pictures


def _sketches(result: Row) -> Iterator[Sketch]:
    models = list(outline.by_model(result["cells"]))
    sources = outline.by_source(result["cells"])
    source_slugs, model_slugs = _slugs(list(sources)), _slugs(models)
    experiments = [experiment["name"] for experiment in result["experiments"]]

    def about(cells: Sequence[Row]) -> Row:
        return {"models": models, "places": [models.index(cell["model"]["name"]) for cell in cells]}

    for source, cells in sources.items():
        slug = source_slugs[source]
        if swept := [cell for cell in cells if outline.curve(cell) and {*cell["experiments"]} & {*outline.CURVES}]:
            shown_in = [name for name in outline.CURVES if any(name in cell["experiments"] for cell in swept)]
            sweeps = [
                {"curve": outline.curve(cell), **{key: cell["sweep"][key] for key in ("best", "indistinguishable")}}
                for cell in swept
            ]
            inputs = about(swept) | {"sweeps": sweeps, "questions": outline.searched(result)}
            yield Sketch(f"curve-{slug}", source, shown_in, "curves", inputs)
        for experiment in (name for name in experiments if name not in outline.CURVES):
            tabled = [cell for cell in cells if any(row["n"] for row in cell["tables"].get(experiment, ()))]
            if lines := [line for line in outline.rows_side_by_side(tabled, experiment) if any(line["rows"])]:
                inputs = about(tabled) | {"lines": lines, "questions": outline.scored(result)}
                yield Sketch(f"{_slug(experiment)}-{slug}", source, [experiment], "dots", inputs)
        for cell in (cell for cell in cells if cell["activations"]):
            name = f"activations-{slug}" + (f"--{model_slugs[cell['model']['name']]}" if len(models) > 1 else "")
            inputs = {"measured": cell["activations"]}
            yield Sketch(name, outline.cell_title(cell), ["activations"], "activations", inputs)


def _slug(name: str) -> str:
    last_part = name.replace("\\", "/").rstrip("/").rpartition("/")[2]
    return re.sub("[^a-z0-9]+", "-", last_part.lower())[:40].strip("-")


def _slugs(names: Sequence[str]) -> dict[str, str]:
    slugs = [_slug(name) for name in names]
    return {
        name: slug if slug and slugs.count(slug) == 1 else f"{slug}_{number}"
        for number, (name, slug) in enumerate(zip(names, slugs, strict=True), 1)
    }


def _draw(sketches: Sequence[Sketch], folder: Path) -> None:
    from sweeps.report import canvas
    from sweeps.report.paper import figures

    with canvas.house_style():
        for sketch in sketches:
            canvas.save(figures.DRAWINGS[sketch.drawing](**sketch.inputs), folder, sketch.name)


def _files(folder: Path) -> list[Path]:
    return [*folder.glob("*.png"), *folder.glob("*.pdf")]


def _stamp(folder: Path, sketch: Sketch, version: str) -> str:
    files = (folder / f"{sketch.name}.{suffix}" for suffix in ("png", "pdf"))
    return digest([sketch.inputs, version, [file.is_file() and file.stat().st_size for file in files]])


def _last_stamps(folder: Path) -> dict[str, str | None]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / _STAMPS).read_text(encoding="utf-8")))
    return {}
