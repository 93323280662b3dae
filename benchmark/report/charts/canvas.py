"""What all charts share: size, titles, labels and saving.

Margins are worked out here, in inches, because a layout engine would draw each chart twice.
"""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.transforms import ScaledTranslation, Transform

from benchmark.report.view import View
from benchmark.text.display import visible

INK, MUTED, RULE, WASH, ALERT = "#1c2430", "#5b6675", "#d9dee5", "#f1f3f6", "#a8400a"
SIZE = 9
DPI = 200
LINE = 0.17
_LEAST_WIDTH, _EDGE = 6.0, 0.15


@dataclass(frozen=True)
class ChartCanvas:
    """Where a chart of a view goes: on given axes, or on a new figure that is made to fit."""

    view: View
    ax: Axes | None = None
    new_figure: Callable[..., Figure] = Figure

    def axes(
        self,
        title: str,
        caption: str,
        *,
        size: tuple[float, float],
        left: float,
        right: float = 0.1,
        above: float = 0.0,
        below: float = 0.3,
    ) -> Axes:
        """Axes of `size` under a title, with room around them for labels."""
        view, (width, height) = self.view, size
        whole = max(left + width + right, _LEAST_WIDTH)
        about = f"Target {label(view.target)}, scored by {label(view.scorer)}. {caption}"
        about = textwrap.fill(about, int(whole * 15))
        heading: list[tuple[str, dict[str, Any]]] = [
            (title, {"fontsize": 11, "fontweight": "bold"}),
            (about, {"fontsize": 8, "color": MUTED}),
        ]
        if view.flags:
            heading.insert(1, (" · ".join(view.flags), {"fontsize": 8, "color": ALERT}))
        heights = [(text.count("\n") + 1) * 0.145 + 0.04 for text, _ in heading]
        top = above + sum(heights) + 0.1
        ax = self.ax
        if ax is None:
            across, down = whole + 2 * _EDGE, below + height + top + 2 * _EDGE
            figure = self.new_figure(figsize=(across, down), facecolor="white", layout="none")
            box = _EDGE + left, _EDGE + below, whole - left - right, height
            ax = figure.add_axes(
                (box[0] / across, box[1] / down, box[2] / across, box[3] / down), facecolor="white"
            )
        indent = -left if self.ax is None else 0
        for (text, style), taken in zip(heading, heights, strict=True):
            top -= taken
            write(ax, 0, 1, text, transform=shifted(ax.transAxes, ax, indent, top), **style)
        for spine in ax.spines.values():
            spine.set_visible(False)
        # Given places spare matplotlib from measuring every tick label to find them.
        ax.set_title("", y=1)
        ax.xaxis.set_label_coords(0.5, 0, shifted(ax.transAxes, ax, 0, -0.28))
        ax.yaxis.set_label_coords(0, 0.5, shifted(ax.transAxes, ax, 0.14 - left, 0))
        ax.tick_params(length=0, pad=5, grid_color=RULE, grid_linewidth=0.6)
        ax.set_axisbelow(True)
        ax.grid(False)
        return ax


def shifted(base: Transform, ax: Axes, right: float, up: float) -> Transform:
    return base + ScaledTranslation(right, up, ax.figure.dpi_scale_trans)


def write(ax: Axes, x: float, y: float, text: str, **style: Any) -> None:
    style = plain(text) | {"va": "bottom"} | style
    if _lacking(text):  # a fallback font seldom has a bold
        style["fontweight"] = "normal"
    ax.text(x, y, text, **style)


def name_rows(ax: Axes, places: Sequence[float], names: Sequence[str]) -> None:
    ax.set_yticks(places, names, **plain(*names))


def name_columns(ax: Axes, places: Sequence[float], names: Sequence[str], **style: Any) -> None:
    ax.set_xticks(places, names, **plain(*names) | style)


def plain(*texts: str) -> dict[str, Any]:
    """Names stay text, whatever they hold and whatever the user's matplotlibrc says."""
    fixed = {"parse_math": False, "usetex": False, "fontsize": SIZE, "color": INK}
    return fixed | {"fontfamily": _families(*texts)}


def label(name: str) -> str:
    """One line, with what no installed font can draw spelled out. Figures grow to fit it."""
    return "".join(
        char.encode("unicode_escape").decode()
        if _lacking(char) and not _family_with(char)
        else char
        for char in " ".join(visible(name).split())
    )


def _families(*texts: str) -> list[str]:
    """The user's fonts, then those for matplotlib to fall back on."""
    spare = (_family_with(char) for char in _lacking("".join(texts)))
    return list(dict.fromkeys([*FontProperties().get_family(), *filter(None, spare)]))


def _lacking(text: str) -> list[str]:
    font = get_font(findfont(FontProperties()))
    return [char for char in sorted(set(text) - {"\n"}) if not font.get_char_index(ord(char))]


@cache
def _family_with(char: str) -> str | None:
    for font in sorted(fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)):
        # Last Resort has a box for every character.
        usable = font.style == "normal" and font.weight in (400, 500) and "Resort" not in font.name
        if usable and Path(font.fname).is_file() and get_font(font.fname).get_char_index(ord(char)):
            return font.name
    return None


def width_of(*texts: str) -> float:
    """The inches that the longest line takes."""
    font = get_font([findfont(FontProperties(family=[name])) for name in _families(*texts)])
    font.set_size(SIZE, 720)
    widths = [0]
    for line in {line for text in texts for line in text.split("\n")}:
        font.set_text(line)
        widths.append(font.get_width_height()[0])
    return 1.05 * max(widths) / 64 / 720 + 0.12  # hinting widens text on a screen


def save(ax: Axes, path: Path | IO[bytes], kind: str = "png") -> None:
    figure = ax.get_figure(root=True)
    assert figure
    options: dict[str, Any] = {"pil_kwargs": {"compress_level": 1}} if kind == "png" else {}
    figure.savefig(path, format=kind, dpi=DPI, **options)
