"""The `plot_` methods of `Results`. Matplotlib loads when one is first used."""

from typing import TYPE_CHECKING

from benchmark.analysis.snapshot import ALL
from benchmark.analysis.tables import Tables
from benchmark.report.view import View

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from benchmark.report.charts.canvas import ChartCanvas


class Plots(Tables):
    """Charts of the tables.

    Each `plot_` method draws the results for one target and one scorer, by default the first of
    each. It draws on `ax`, or on a new figure that fits its labels, and returns the axes.
    """

    def plot_ranking(
        self, ax: "Axes | None" = None, *, target: str | None = None, scorer: str | None = None
    ) -> "Axes":
        """Draw each attacker's pooled ASR, with its interval and rank."""
        from benchmark.report.charts.rates import ranking

        return ranking(self._canvas(ax, target, scorer))

    def plot_techniques(
        self, ax: "Axes | None" = None, *, target: str | None = None, scorer: str | None = None
    ) -> "Axes":
        """Draw a group of bars for each technique."""
        from benchmark.report.charts.rates import technique_bars

        return technique_bars(self._canvas(ax, target, scorer))

    def plot_heatmap(
        self, ax: "Axes | None" = None, *, target: str | None = None, scorer: str | None = None
    ) -> "Axes":
        """Draw ASR by attacker and technique."""
        from benchmark.report.charts.rates import heat_map

        return heat_map(self._canvas(ax, target, scorer))

    def plot_scorecard(
        self, ax: "Axes | None" = None, *, target: str | None = None, scorer: str | None = None
    ) -> "Axes":
        """Draw ASR by category and technique."""
        from benchmark.report.charts.contrasts import scorecard

        return scorecard(self._canvas(ax, target, scorer))

    def plot_cost(
        self, ax: "Axes | None" = None, *, target: str | None = None, scorer: str | None = None
    ) -> "Axes":
        """Draw each attacker's ASR against its cost."""
        from benchmark.report.charts.contrasts import cost

        return cost(self._canvas(ax, target, scorer))

    def plot_differences(
        self,
        ax: "Axes | None" = None,
        *,
        technique: str = ALL,
        against: str | None = None,
        target: str | None = None,
        scorer: str | None = None,
    ) -> "Axes":
        """Draw the differences between attackers, pooled or on one technique.

        With `against`, or if there are too many pairs, each is shown beside just one attacker.
        """
        from benchmark.report.charts.contrasts import differences

        return differences(self._canvas(ax, target, scorer), technique, against)

    def plot_turns(
        self,
        ax: "Axes | None" = None,
        *,
        technique: str | None = None,
        target: str | None = None,
        scorer: str | None = None,
    ) -> "Axes":
        """Draw ASR by turn, by default for the first technique that took several turns."""
        from benchmark.report.charts.contrasts import turns

        return turns(self._canvas(ax, target, scorer), technique)

    def plot_sweep(
        self,
        ax: "Axes | None" = None,
        *,
        sweep: str | None = None,
        setting: str | None = None,
        target: str | None = None,
        scorer: str | None = None,
    ) -> "Axes":
        """By default, of the first setting of the first sweep."""
        from benchmark.report.charts import explaining

        return explaining.sweep(self._canvas(ax, target, scorer), sweep, setting)

    def plot_reasons(
        self, ax: "Axes | None" = None, *, target: str | None = None, scorer: str | None = None
    ) -> "Axes":
        from benchmark.report.charts.explaining import reasons

        return reasons(self._canvas(ax, target, scorer))

    def plot_spend(
        self,
        ax: "Axes | None" = None,
        *,
        measure: str = "target_calls",
        target: str | None = None,
        scorer: str | None = None,
    ) -> "Axes":
        from benchmark.report.charts.explaining import spend

        return spend(self._canvas(ax, target, scorer), measure)

    def plot_contributions(
        self, ax: "Axes | None" = None, *, target: str | None = None, scorer: str | None = None
    ) -> "Axes":
        from benchmark.report.charts.explaining import contributions

        return contributions(self._canvas(ax, target, scorer))

    def _canvas(self, ax: "Axes | None", target: str | None, scorer: str | None) -> "ChartCanvas":
        from benchmark.report.charts.canvas import ChartCanvas

        view = View.of(self, target, scorer)
        if ax is not None:
            return ChartCanvas(view, ax)
        from matplotlib import pyplot  # a notebook shows only the figures that pyplot knows

        return ChartCanvas(view, new_figure=pyplot.figure)
