"""Keeping a figure's points and their names clear of each other. Distances are in points of type."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Bbox, Transform

# Points hide each other if they are closer than this across, and than this share of accuracy.
NEAR, NEAR_IN_ACCURACY = 4.5, 0.012
FONT_SIZE = 8
# Beside a small mark, and beside a star or a close neighbour.
_GAPS = (5, 8)
_SIDES = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1))


class PointName(NamedTuple):
    text: str
    place: float
    accuracy: float
    colour: str


def apart(axes: Axes, places: Sequence[float], accuracies: Sequence[float]) -> list[float]:
    """The places, with any point that an earlier one would hide moved aside. The limits across must have been set."""
    to_points = _to_points(axes, axes.get_xaxis_transform())
    taken: list[tuple[float, float]] = []
    moved = []
    for place, accuracy in zip(places, accuracies, strict=True):
        own = to_points.transform((place, 0))[0]
        level = [across for across, other in taken if abs(other - accuracy) < NEAR_IN_ACCURACY]
        spots = (own + side * turn * NEAR / 2 for turn in range(7) for side in (1, -1))
        spot = next((spot for spot in spots if all(abs(spot - other) > NEAR - 0.01 for other in level)), own)
        taken.append((spot, accuracy))
        moved.append(place if spot == own else float(to_points.inverted().transform((spot, 0))[0]))
    return moved


def name_points(axes: Axes, names: Iterable[PointName]) -> None:
    """A name goes where it touches nothing and can be taken for no other point's. If there is no such place, it is
    left out, so the first have the best chance.
    """
    to_points, font = _to_points(axes, axes.transData), FontProperties(size=FONT_SIZE)
    frame = Bbox.unit().transformed(_to_points(axes, axes.transAxes)).padded(2)
    marks, lines = list(_marks(axes, to_points)), list(_lines(axes, to_points))
    taken = list(marks)

    def is_free(box: Bbox, own: tuple[float, float]) -> bool:
        centres = [(mark.x0 + mark.width / 2, mark.y0 + mark.height / 2) for mark in marks]
        rivals = [centre for centre in centres if math.dist(centre, own) > NEAR + 0.1]
        return (
            all(frame.contains(*corner) for corner in (box.min, box.max))
            and not box.count_overlaps(taken)
            and not any(line.intersects_bbox(box, filled=False) for line in lines)
            and all(_distance(box, rival) > _distance(box, own) + 1 for rival in rivals)
        )

    for name in names:
        x, y = to_points.transform((name.place, name.accuracy))
        width = text_to_path.get_text_width_height_descent(name.text, font, ismath=False)[0]
        for gap, (across, up) in product(_GAPS, _SIDES):
            reach = gap / math.hypot(across, up)
            shift = across * (reach + width / 2), up * (reach + FONT_SIZE / 2)
            box = Bbox.from_bounds(-width / 2, -FONT_SIZE / 2, width, FONT_SIZE).translated(x + shift[0], y + shift[1])
            if is_free(box.padded(1), (x, y)):
                look: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": FONT_SIZE, "color": name.colour}
                axes.annotate(name.text, (name.place, name.accuracy), shift, textcoords="offset points", **look)
                taken.append(box.padded(1))
                break


def _distance(box: Bbox, point: tuple[float, float]) -> float:
    x, y = point
    return math.hypot(max(box.x0 - x, 0, x - box.x1), max(box.y0 - y, 0, y - box.y1))


def _to_points(axes: Axes, transform: Transform) -> Transform:
    return transform + Affine2D().scale(72 / axes.figure.dpi)


def _marks(axes: Axes, to_points: Transform) -> Iterator[Bbox]:
    for line in axes.lines:
        if line.get_marker() != "None":
            for centre in to_points.transform(line.get_xydata()):
                yield Bbox([centre, centre]).padded(line.get_markersize() / 2)


def _lines(axes: Axes, to_points: Transform) -> Iterator[Path]:
    paths = [line.get_path() for line in axes.lines if line.get_linestyle() != "None"]
    paths += [path for bars in axes.collections if isinstance(bars, LineCollection) for path in bars.get_paths()]
    return (Path(to_points.transform(path.vertices)) for path in paths)
