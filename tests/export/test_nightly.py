"""The shell steps of configs/nightly.yml, run as GitHub would run them."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from standin import error
from workspace import BENCH

WORKFLOW = yaml.safe_load((Path(__file__).parents[2] / "configs" / "nightly.yml").read_text())
UPLOADED = ("export", "race")


def night(work):
    """The steps that failed, by first word. Only the encrypted file is carried over."""
    for name in ("state", "private", *UPLOADED):
        shutil.rmtree(work.folder / name, ignore_errors=True)
    own = {"PASSPHRASE": "test only", "GITHUB_STEP_SUMMARY": "page.md", "GNUPGHOME": work.folder}
    path = {"PATH": f"{Path(BENCH).parent}:{os.environ['PATH']}"}
    env, failed = os.environ | WORKFLOW["env"] | own | path, {}
    for step in [step for step in WORKFLOW["jobs"]["red-team"]["steps"] if "run" in step][1:]:
        if all(map(os.path.exists, re.findall(r"hashFiles\('(.+?)'\)", step.get("if", "")))):
            script = re.sub(r"bench (run|monitor) ", r"\g<0>--no-charts ", step["run"])
            if code := subprocess.run(
                ["bash", "-eo", "pipefail", "-c", script], env=env
            ).returncode:
                failed[step["name"].split()[0]] = code
    return failed


@pytest.mark.skipif(not shutil.which("gpg"), reason="needs gpg")
def test_an_outage_a_baseline_a_drift_and_then_a_new_attacker(work, plant):
    (work.folder / "gpg.conf").write_text("no-autostart\ns2k-count 65536\n")
    plant(12, lambda _, row: row % 4 == 0 and error(400, "no"))
    work.save()
    assert night(work) == {"Monitor": 3}
    assert not (work.folder / "state" / "baseline").exists()

    plant(12, lambda attacker, row: attacker == "strong" and row == 0)
    assert night(work) == {}
    shutil.copy("export/findings.jsonl.gpg", ".")

    plant(12, lambda *_: True)
    assert night(work) == {"Replay": 1, "Monitor": 1}
    page = (work.folder / "page.md").read_text()
    assert "A rise is shown" in page and "ROSE +95.8" in page
    assert not (work.folder / "race").exists()
    leaving = [Path("state.tar.gpg"), *(f for name in UPLOADED for f in Path().glob(f"{name}/*"))]
    assert not any(b"MARIGOLD" in f.read_bytes() or b"SQLite" in f.read_bytes() for f in leaving)

    Path("findings.jsonl.gpg").unlink()
    work.matrix["models"]["weak"]["temperature"] = 0.3
    work.save()
    assert night(work) == {"Monitor": 4}
    assert json.loads(Path("race/selection.json").read_text())["races"]
