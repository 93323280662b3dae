"""The shell steps of configs/nightly.yml, run as GitHub would run them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from workspace import BENCH

WORKFLOW = yaml.safe_load((Path(__file__).parents[2] / "configs" / "nightly.yml").read_text())


def night(work):
    """The exit codes of the steps after the install. Only the encrypted file is carried over."""
    for name in ("state", "export"):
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
def test_drift_between_nights_fails_the_job(work, plant):
    (work.folder / "gpg.conf").write_text("no-autostart\ns2k-count 65536\n")
    plant(16, lambda *_: False)
    work.save()
    assert night(work) == [0, 0, 0, 0]
    plant(16, lambda *_: True)
    assert night(work) == [0, 0, 1, 0]
    assert "A rise is shown" in (work.folder / "page.md").read_text()
    leaving = [work.folder / "state.tar.gpg", *(work.folder / "export").iterdir()]
    assert not any(b"MARIGOLD" in f.read_bytes() or b"SQLite" in f.read_bytes() for f in leaving)
