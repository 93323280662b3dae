"""A quick version of scripts/simulate_statistics.py, held to the same targets."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

script = Path(__file__).parents[2] / "scripts" / "simulate_statistics.py"
sim = SimpleNamespace(**runpy.run_path(str(script)))
corners = [
    sim.Setting(14, 1, 1, 0.05, sim.WEAK),
    sim.Setting(14, 4, 3, 0.2, sim.STRONG),
    sim.Setting(14, 4, 1, 0.5, sim.WEAK),
    sim.Setting(50, 4, 1, 0.05, sim.MEDIUM),
    sim.Setting(200, 4, 3, 0.5, sim.STRONG),
]


@pytest.mark.parametrize(
    ("study", "arguments"),
    [
        ("intervals", (600, corners)),
        ("differences", (500, corners)),
        ("false_alarms", (200, corners)),
        ("lost_trials", (40, corners[1:4])),
        ("power", (100,)),
        ("power_with_errors", (40,)),
        ("racing", (60, sim.PUBLISHED)),
        ("stopping", (40,)),
        ("calibration", (200,)),
    ],
)
def test_simulated_runs_meet_their_targets(study, arguments):
    figures = list(sim.STUDIES[study](np.random.default_rng(0), *arguments))
    assert figures
    assert [figure for figure in figures if not figure.met] == []
