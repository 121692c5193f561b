"""A run's `figures/` folder. Drawing is most of a report's time, so figures of the same numbers are kept."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from stepdial.digest import digest
from stepdial.files import write_atomically, writing_to
from sweeps.report import facts
from sweeps.runs.files import Run

NAMES = ("accuracy_by_steps", "accuracy_by_cost", "steps_written", "strategy_effects")
_STAMP = ".drawn"


def run_figures(run: Run, *, redraw: bool) -> dict[str, bytes]:
    """Brings the folder up to date, and gives the PNG of each figure that the run has."""
    folder, result = run.folder / "figures", run.data
    drawn_from = [result[key] for key in ("prompts", "strategy_effects", "recommendation", "task")]
    inputs = digest([drawn_from, facts.holds_out(result), result["settings"]["strategies"], result["made"]["stepdial"]])
    with writing_to(folder):
        if redraw or _last_stamp(folder) != _stamp(folder, inputs):
            (folder / _STAMP).unlink(missing_ok=True)
            _draw(run, folder)
            write_atomically(folder / _STAMP, _stamp(folder, inputs))
        return {file.stem: file.read_bytes() for file in _files(folder) if file.suffix == ".png"}


def _draw(run: Run, folder: Path) -> None:
    from sweeps.report import canvas, figures

    with canvas.house_style():
        for name in NAMES:
            canvas.save(figures.DRAWINGS[name](run.data), folder, name)


def _files(folder: Path) -> list[Path]:
    return [file for name in NAMES for suffix in ("png", "pdf") if (file := folder / f"{name}.{suffix}").is_file()]


def _stamp(folder: Path, inputs: str) -> str:
    return digest([inputs, {file.name: file.stat().st_size for file in _files(folder)}])


def _last_stamp(folder: Path) -> str | None:
    with suppress(OSError, ValueError):
        return (folder / _STAMP).read_text(encoding="ascii")
    return None
