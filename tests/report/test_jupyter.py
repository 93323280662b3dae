"""The API and the notebooks, in a real kernel."""

import re
import shutil
import time
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[2] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))


@pytest.fixture(autouse=True)
def private_jupyter(tmp_path, monkeypatch):
    """With none of the user's own kernels in sight, `python3` is this interpreter."""
    for name in ("JUPYTER_DATA_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))


@pytest.fixture
def kernel(work):
    manager, client = start_new_kernel(cwd=work.folder)
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_sync_and_async_runs_work_twice_and_can_be_interrupted_in_a_running_loop(work, kernel):
    manager, client = kernel

    def cell(code):
        reply = client.execute_interactive(code, timeout=120)["content"]
        assert reply["status"] == "ok", reply

    work.save(concurrency=2)
    cell("import asyncio, benchmark; loop = asyncio.get_running_loop(); run = asyncio.run")
    for call in ["benchmark.run", "await benchmark.run_async"] * 2:
        work.endpoint.reset()
        cell(f"assert len(({call}('matrix.yaml', fresh=True, charts=False)).trials) == 8")
        whole = work.requests
        assert whole >= 16

    for call in ("benchmark.run", "await benchmark.run_async"):
        work.endpoint.reset()
        work.endpoint.latency = 0.2
        client.execute(f"{call}('matrix.yaml', fresh=True, charts=False)", stop_on_error=False)
        while work.requests < 5:
            time.sleep(0.01)
        manager.interrupt_kernel()
        assert client.get_shell_msg(timeout=60)["content"]["status"] == "error"
        cell("assert benchmark.load().state == 'interrupted'")
        work.endpoint.latency = 0
        cell(f"assert ({call}('matrix.yaml', charts=False)).state == 'complete'")
        assert whole <= work.requests <= whole + 2  # only the calls in flight are repeated

    cell("assert asyncio.run is run and asyncio.get_running_loop() is loop")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_with_tidy_outputs_and_runs(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert any("image/png" in output.get("data", {}) for cell in code for output in cell.outputs)
    assert path.stat().st_size < 250_000
    assert not re.search(r"\d{8}-\d{6}|\d{4}-\d\d-\d\dT|\W/(tmp|home)/", path.read_text())
    shutil.copytree(FOLDER / "data", tmp_path / "notebooks/data")
    shutil.copytree(FOLDER.parent / "results/example", tmp_path / "results/example")
    stored = [len(cell.outputs) > 0 for cell in code]
    NotebookClient(notebook, timeout=120).execute(cwd=tmp_path / "notebooks")
    assert [len(cell.outputs) > 0 for cell in code] == stored
