"""Run the notebooks and store their outputs, less what changes from one run to the next.

With arguments, it runs only the notebooks whose names start with one of them.
"""

import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parent
RUN_ID = re.compile(r"run \d{8}-\d{6}-\w+(, | · )")

for path in sorted(FOLDER.glob("*.ipynb")):
    if not path.name.startswith(tuple(sys.argv[1:] or [""])):
        continue
    notebook = nbformat.read(path, as_version=4)
    with TemporaryDirectory() as scratch:
        shutil.copytree(FOLDER / "data", Path(scratch, "notebooks/data"))
        shutil.copytree(FOLDER.parent / "results/example", Path(scratch, "results/example"))
        NotebookClient(notebook, record_timing=False).execute(cwd=Path(scratch, "notebooks"))
    notebook.metadata.language_info = {"name": "python"}
    path.write_text(RUN_ID.sub("", nbformat.writes(notebook)) + "\n", encoding="utf-8")
