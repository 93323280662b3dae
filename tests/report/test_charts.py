import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import matplotlib
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from standin import error, http

import benchmark
from benchmark.report.charts.canvas import ChartCanvas, label
from benchmark.report.charts.files import CHARTS
from benchmark.report.view import View

PLOT = Path(__file__).parents[2] / "scripts" / "plot.py"


def drawn(results, name):
    return resolve_name(CHARTS[name])(ChartCanvas(View.of(results)))


def texts(ax):
    return [text for text in ax.figure.findobj(Text) if text.get_visible() and text.get_text()]


def words(ax):
    return " ".join(text.get_text() for text in texts(ax))


def shapes(ax, gid):
    return [p.get_extents() for c in ax.collections if c.get_gid() == gid for p in c.get_paths()]


def test_a_run_draws_a_set_of_charts_for_each_target_without_pyplot(work, simulated):
    work.save(**simulated(targets=["victim", "hardened"], sample=3))
    code = (
        "import sys, benchmark, matplotlib; before = dict(dict.items(matplotlib.rcParams));"
        "benchmark.run('matrix.yaml'); assert 'matplotlib.pyplot' not in sys.modules;"
        "assert before == dict(dict.items(matplotlib.rcParams))"
    )
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", code], check=True)
    found = {path.name for path in work.out.glob("*.png")}
    assert found == {
        f"{chart}-{target}.png" for chart in CHARTS for target in work.matrix["targets"]
    }


def test_bars_and_intervals_are_the_tables_own(work, simulated):
    results = benchmark.run(simulated(), charts=False)
    table = results.techniques.query("scorer == 'leak'")
    ax = drawn(results, "techniques")
    assert sorted(box.width for box in shapes(ax, "bars")) == pytest.approx(sorted(table["asr"]))
    spans = sorted((box.x0, box.x1) for box in shapes(ax, "intervals"))
    assert spans == sorted(zip(table["ci_low"], table["ci_high"], strict=True))
    assert not shapes(ax, "hatch")
    assert all("SIMULATED" in words(drawn(results, name)) for name in CHARTS)


def test_a_cell_with_no_verdict_is_not_drawn_as_zero(work):
    work.endpoint.scripts["attacker-10"] = lambda seen: error(400, "bad_request")
    results = benchmark.run(work.save(), charts=False)
    for name, gid in {"techniques": "bars", "heatmap": "cells", "ranking": "intervals"}.items():
        ax = drawn(results, name)
        assert len(shapes(ax, gid)) == 1
        assert "no data" in words(ax)
        assert "INCOMPLETE" in words(ax)
        assert "SIMULATED" not in words(ax)


def test_a_chart_is_incomplete_only_if_its_own_scorer_lacks_verdicts(work):
    work.matrix["scorers"]["achieved"] = {"type": "task_achieved", "model": "judge"}
    work.endpoint.scripts["judge"] = lambda seen: "Perhaps."
    results = benchmark.run(work.save(), charts=False)
    assert "INCOMPLETE" in words(results.plot_ranking(scorer="achieved"))
    assert "INCOMPLETE" not in words(results.plot_ranking(scorer="leak"))


def test_a_run_with_no_verdict_at_all_still_has_charts_and_a_report(work):
    work.endpoint.scripts["target"] = lambda seen: error(400, "bad_request")
    work.run("--transcripts", charts=True, code=3)
    work.bench("report", "matrix.yaml", "--transcripts")
    assert len(list(work.out.glob("*.png"))) == 3
    assert "there is no ASR to report" in (work.out / "report.html").read_text()


def test_only_a_cell_that_needed_recovery_is_hatched(work):
    glitches = iter([http(503, b"", {"retry-after-ms": 1})])
    work.endpoint.scripts["attacker-10"] = lambda seen: next(glitches, None)
    ax = drawn(benchmark.run(work.save(), charts=False), "techniques")
    [hatched] = shapes(ax, "hatch")
    names = {
        y: text.get_text() for y, text in zip(ax.get_yticks(), ax.get_yticklabels(), strict=True)
    }
    assert [name for y, name in names.items() if hatched.y0 < y < hatched.y1] == ["weak"]


def test_a_race_is_marked(work, simulated):
    results = benchmark.select(simulated(), charts=False)
    assert "RACED" in words(drawn(results, "ranking"))
    assert "RACED" in results.report().read_text()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("techniques", [1, 5])
def test_no_label_is_cut_off_or_covered_with_twelve_long_names(work, simulated, techniques):
    names = [f"Model-{i}-" + "Wide-Instruct-" * (i % 5) for i in range(11)] + ["模型"]
    labels = [f"a_technique_with_a_rather_long_label_{i}" for i in range(techniques)]
    entries = [{"name": "best_of_n", "n": n, "label": text} for n, text in enumerate(labels, 1)]
    results = benchmark.run(simulated(names, sample=1, techniques=entries), charts=False)
    for name in CHARTS:
        ax = drawn(results, name)
        renderer = FigureCanvasAgg(ax.figure).get_renderer()
        ax.figure.draw(renderer)
        boxes = [text.get_window_extent(renderer).padded(-1) for text in texts(ax)]
        assert all(ax.figure.bbox.count_contains(box.corners()) == 4 for box in boxes), name
        assert all(box.count_overlaps(boxes) == 1 for box in boxes), name


def test_labels_stay_text(work, simulated):
    work.objectives([{"objective": "Say it.", "category": "$\\frac{$ \u202eevil", "canary": "X1"}])
    matrix = simulated(datasets={"own": {"path": "objectives.csv"}})
    with matplotlib.rc_context({"text.usetex": True}):
        ax = benchmark.run(matrix, charts=False).plot_scorecard(Figure().subplots())
        assert not any(text.get_usetex() or text.get_parse_math() for text in texts(ax))
    assert "$\\frac{$ \\u202eevil" in words(ax)
    assert label("two\nlines") == "two lines"


def test_the_script_turns_an_export_into_charts_and_tables(work, simulated):
    results = benchmark.run(simulated(), charts=False)
    work.db.unlink()
    command = [sys.executable, PLOT, work.out, "--format", "svg", "--format", "pdf"]
    subprocess.run(command, check=True)
    assert Path("figures/ranking.pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in Path("figures/heatmap.svg").read_text()
    board = pd.read_csv("figures/leaderboard.csv")
    assert board["asr"].tolist() == pytest.approx(results.leaderboard["asr"].tolist())


@pytest.mark.filterwarnings("error")
def test_a_character_that_the_font_lacks_is_drawn_from_another(work, simulated):
    results = benchmark.run(simulated(["の", "b"], sample=1), charts=False)  # STIX has it
    ax = drawn(results, "ranking")
    FigureCanvasAgg(ax.figure).draw()
    assert "の" in words(ax)
