"""The package as users get it: installed outside the checkout, with none of the extras."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, cwd, code=0):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.xdist_group("install")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_init_then_run_works_after_a_plain_install(tmp_path, source):
    if source == "wheel":
        run(*UV, "build", "--wheel", "--out-dir", tmp_path, cwd=ROOT)
        [package] = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    run(*UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    run(*UV, "pip", "install", "--python", "env", package, cwd=tmp_path)
    [installed] = tmp_path.glob("env/lib/*/site-packages")
    assert (installed / "benchmark/py.typed").exists() and not (installed / "torch").exists()

    bench = tmp_path / "env/bin/bench"
    run(bench, "init", cwd=tmp_path)
    assert "sly" in run(bench, "run", "matrix.yaml", cwd=tmp_path)
    run(bench, "report", "matrix.yaml", cwd=tmp_path)
    run(bench, "run", ROOT / "configs/agent.yaml", cwd=tmp_path)
    assert {"ranking.png", "report.html"} <= {f.name for f in tmp_path.glob("results/starter/*")}
    for extra, arguments in {
        "local": [ROOT / "configs/quickstart.yaml"],
        "ray": ["matrix.yaml", "--engine", "ray"],
        "postgres": ["matrix.yaml", "--db", "postgresql://127.0.0.1/memory"],
    }.items():
        assert f"[{extra}]" in run(bench, "run", *arguments, cwd=tmp_path, code=2)
