"""The look that all figures share, and turning them into files."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.patheffects import Normal
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator
from PIL import Image

from sweeps.runs.result import Interval
from sweeps.wording import bounds, signed

INK, GREY, BLUE, ORANGE = "#1c2127", "#6b7480", "#0072b2", "#d55e00"
# Inches. At this width the type is 11 px on a 375 px phone, and 8 pt in a paper's column.
WIDTH = 4.0
_DPI = 300
_LEGEND_ROW = 0.19
_STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "legend.fontsize": 9,
    "text.parse_math": False,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e7eb",
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "ytick.major.size": 0,
}


@contextmanager
def house_style() -> Iterator[None]:
    """Draw in stepdial's style, whatever the user's matplotlibrc or notebook has set."""
    defaults = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"}
    with matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def new_axes(*, height: float = 2.25, left: float = 0.64, legend_entries: int = 0) -> Axes:
    """The axes of a new figure. Margins are fixed, since a layout engine would draw it again for every format."""
    legend_rows = (legend_entries + 1) // 2
    below = 0.5 + legend_rows * _LEGEND_ROW + (0.08 if legend_rows else 0)
    total = below + height + 0.1
    figure = Figure(figsize=(WIDTH, total))
    return figure.add_axes((left / WIDTH, below / total, (WIDTH - left - 0.14) / WIDTH, height / total))


def finish(axes: Axes, across: str, up: str = "", legend: Sequence[Artist] = ()) -> Figure:
    """Add the axes' labels and the legend."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    box, (width, height) = axes.get_position(), figure.get_size_inches()
    # Placed by the figure: an axis would measure all its ticks again to place its own label.
    figure.text((box.x0 + box.x1) / 2 if up else 0.5, box.y0 - 0.41 / height, across, ha="center")
    if up:
        figure.text(0.02 / width, (box.y0 + box.y1) / 2, up, va="center", rotation=90)
    axes.xaxis.set_label_coords(0.5, 0)
    axes.yaxis.set_label_coords(0, 0.5)
    axes.set_title("", y=1)
    if legend:
        add_legend(figure, legend)
    return figure


def add_legend(figure: Figure, entries: Sequence[Artist]) -> None:
    spacing: dict[str, Any] = {"columnspacing": 1.2, "labelspacing": 0.4, "handletextpad": 0.6, "borderaxespad": 0}
    figure.legend(handles=entries, loc="lower center", ncols=2, frameon=False, handlelength=2.2, **spacing)


def percent_axis(axes: Axes, *, headroom: bool = False) -> None:
    """Format the y axis as percentages that span 20 points or more. `headroom` leaves room for a name on top."""
    low, high = axes.get_ylim()
    if high - low < 0.2:
        low, high = (low + high) / 2 - 0.1, (low + high) / 2 + 0.1
    # A user's metric may run outside 0 to 1.
    lowest, highest = axes.dataLim.intervaly
    axes.set_ylim(max(low, -0.04) if lowest >= 0 else low, min(high, 1.04) if highest <= 1 else high)
    if headroom:
        axes.set_ylim(top=max(axes.get_ylim()[1], highest + 0.1 * (high - low)))
    percent_ticks(axes.yaxis)


def percent_ticks(axis: Axis) -> None:
    round_ticks(axis, 6, lambda value: f"{value + 0.0:.0%}")
    axis.grid(visible=True)


def round_ticks(axis: Axis, most: int, written: Callable[[float], str]) -> None:
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: written(value)))


def steps_axis(axes: Axes, steps: Sequence[float], most_ticks: int = 12) -> None:
    axes.set_xlim(min(steps) - 0.6, max(steps) + 0.8)
    axes.xaxis.set_major_locator(MaxNLocator(most_ticks, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: signed(value)))


def whiskers(
    axes: Axes, places: Sequence[float], intervals: Iterable[Interval | None], *, level: bool = False, **style: Any
) -> None:
    """Draw each interval that has ends as a bar, upright unless `level`."""
    if spans := [(place, *ends) for place, each in zip(places, intervals, strict=True) if (ends := bounds(each))]:
        (axes.hlines if level else axes.vlines)(*zip(*spans, strict=True), **style)


def shortened(name: str, most: int = 18) -> str:
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-most // 2 :]}"


def drawable(text: str) -> bool:
    font = get_font(findfont(FontProperties()))
    return text.isprintable() and all(font.get_char_index(ord(letter)) for letter in text)


def rendered(figure: Figure | None, name: str) -> dict[str, bytes]:
    """The figure as a PNG and a PDF, by their file names."""
    if figure is None:
        return {}
    png, pdf = _png(figure), io.BytesIO()
    # Letters as outlines: publishers refuse the default Type 3 fonts, and embedding TrueType doubles a report's time.
    for text in figure.findobj(Text):
        text.set_path_effects([Normal()])
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {f"{name}.png": png, f"{name}.pdf": pdf.getvalue()}


def _png(figure: Figure) -> bytes:
    """The figure as a PNG with a palette, which is a quarter of the size and takes no longer to write."""
    figure.set_dpi(_DPI)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombuffer("RGBA", size, pixels).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
    # The background comes out as the mean of white and its neighbours.
    image.putpalette([255 if level > 252 else level for level in image.getpalette() or ()])
    png = io.BytesIO()
    image.save(png, "png", dpi=(_DPI, _DPI))
    return png.getvalue()
