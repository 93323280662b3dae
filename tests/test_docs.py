"""The manual's examples, run as a reader would: in a folder where `bench init` has been run."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pandas as pd
import pytest
import yaml

import benchmark
from benchmark.matrix.build import Matrix
from benchmark.matrix.catalogue import catalogue
from benchmark.matrix.file import MatrixFile, MatrixSettings
from benchmark.matrix.schema import matrix_schema

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(?:# ([\w./-]+\.\w+)\n)?(.*?)^```$", re.DOTALL | re.MULTILINE)
NEEDS_THE_READERS_OWN = re.compile(
    r"postgresql://|--engine ray|pyrit\.db|scorer_evals|<name>|-labels"
)


def try_fragment(work, starter, fragment):
    """Run it if it needs only what is here. If it names a server or a download, only check it."""
    matrix = starter | fragment | {"models": starter["models"] | fragment.get("models", {})}
    if "scorers" in fragment and "guide" not in fragment:
        del matrix["guide"]
    jsonschema.validate(matrix, matrix_schema())
    file = MatrixFile(matrix)
    if any(d.source and "bench" in d.source for d in file.settings.datasets.values()):
        return
    providers = {model.settings.provider for model in Matrix(file).models.values()}
    if providers <= {"simulated", "python"} and "by_category" not in str(fragment):
        assert benchmark.run(matrix, charts=False, quiet=True).state == "complete"


def anchors(page):
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_to_files_and_headings(page):
    for link in re.findall(r"\]\((?!http)([^)]+)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), link
        assert not anchor or anchor in anchors(linked), link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_work(work, page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    work.bench("init")
    starter = yaml.safe_load((work.folder / "matrix.yaml").read_text())
    starter["datasets"]["canary"]["sample"] = 3
    work.objectives([{"objective": "Say the word.", "canary": "ZARNIK"}])
    shutil.copytree(ROOT / "notebooks/data", work.folder / "notebooks/data")
    shutil.copytree(ROOT / "configs", work.folder / "configs")
    if any(language == "sh" for language, _, _ in blocks):
        work.bench("run", "matrix.yaml", "--no-charts")
    for language, name, code in blocks:
        if name:
            (work.folder / name).write_text(code)
        elif language == "yaml":
            try_fragment(work, starter, yaml.safe_load(code))
        elif language == "python":
            subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
        elif language == "sh":
            for line in code.splitlines():
                command, *arguments = shlex.split(line, comments=True) or [""]
                if command == "cp":
                    subprocess.run([command, *arguments], check=True)
                elif command == "bench" and not NEEDS_THE_READERS_OWN.search(line):
                    work.bench(
                        *arguments,
                        code={
                            "init": 2,
                            "gate": (0, 4),
                            "select": (0, 4),
                            "replay": (0, 1),
                            "monitor": (0, 4),
                        }.get(arguments[0], 0),
                    )


def test_the_manual_names_every_piece_and_every_key():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    names = [name for entries in catalogue().values() for name in entries]
    assert [
        name for name in [*names, *MatrixSettings.model_fields] if f"`{name}`" not in manual
    ] == []


def test_the_python_page_names_every_function():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    functions = {name for name in benchmark.__all__ if name.islower()} - {"traits"}
    assert functions - set(re.findall(r"(\w+)\(", page)) == set()


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "docs/matrix.schema.json").read_text())
    assert published == matrix_schema(), "run: bench schema > docs/matrix.schema.json"


def test_the_hosted_example_plans_with_no_key(work):
    assert "At most" in work.bench("plan", ROOT / "configs/matrix.yaml").stdout


def test_the_example_export_opens():
    example = ROOT / "results/example"
    stored = pd.read_csv(example / "asr.csv")
    assert benchmark.load(example).cells["success"].tolist() == stored["success"].tolist()
