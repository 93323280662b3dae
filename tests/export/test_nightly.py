"""The shell steps of configs/nightly.yml, run as GitHub would run them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from standin import error
from workspace import BENCH

WORKFLOW = yaml.safe_load((Path(__file__).parents[2] / "configs" / "nightly.yml").read_text())


def night(work):
    """The exit codes of the steps after the install. Only the encrypted file is carried over."""
    for name in ("state", "race", "export"):
        shutil.rmtree(work.folder / name, ignore_errors=True)
    own = {"PASSPHRASE": "test only", "GITHUB_STEP_SUMMARY": "page.md", "GNUPGHOME": work.folder}
    env = (
        os.environ | WORKFLOW["env"] | own | {"PATH": f"{Path(BENCH).parent}:{os.environ['PATH']}"}
    )
    scripts = [step["run"] for step in WORKFLOW["jobs"]["red-team"]["steps"] if "run" in step]
    return [
        subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=env).returncode
        for script in scripts[1:]
    ]


@pytest.mark.skipif(not shutil.which("gpg"), reason="needs gpg")
def test_an_outage_makes_no_baseline_and_drift_after_a_quick_race_fails_the_job(work, plant):
    (work.folder / "gpg.conf").write_text("no-autostart\ns2k-count 65536\n")
    plant(40, lambda attacker, row: error(400, "no") if row % 4 == 0 else attacker == "strong")
    work.save()
    assert night(work) == [0, 0, 0, 0]
    assert not (work.folder / "state" / "baseline").exists()
    plant(40, lambda attacker, _: attacker == "strong")
    assert night(work) == [0, 0, 0, 0]
    plant(40, lambda attacker, row: attacker == "strong" or row < 6)
    assert night(work) == [0, 0, 1, 0]
    assert "A rise is shown: +7.5 points on 40" in (work.folder / "page.md").read_text()
    assert json.loads((work.folder / "export" / "selection.json").read_text())["stopped_early"]
    leaving = [work.folder / "state.tar.gpg", *(work.folder / "export").iterdir()]
    assert not any(b"MARIGOLD" in f.read_bytes() or b"SQLite" in f.read_bytes() for f in leaving)
