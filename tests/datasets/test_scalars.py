"""YAML's guesses at types change no value in a matrix."""

import pytest

from benchmark.datasets import load_dataset
from benchmark.loading.yaml_files import YamlDocument
from benchmark.matrix.file import MatrixFile

MATRIX = """
models:
  v: {provider: openai, model: m, revision: VALUE}
attackers: []
targets: [v]
techniques: [direct]
scorers: {leak: contains}
gate: {max_asr_by_category: {VALUE: 0.50}}
datasets:
  mine:
    objectives:
      - {objective: A, id: VALUE, canary: VALUE, category: VALUE}
      - {objective: B, id: 8}
    ids: [VALUE]
    filter: {category: VALUE}
    benign: no
    sample: 1
"""


@pytest.mark.parametrize(
    "typed",
    [
        "007",
        "010",
        "1.10",
        "1.0",
        "12:30",
        "0x1F",
        "1_000",
        "+1",
        "1e3",
        "1.0e+3",
        "0.0000001",
        "no",
        "On",
        "2024-10-21",
    ],
)
def test_what_stands_for_text_stays_as_typed(tmp_path, typed):
    (tmp_path / "m.yaml").write_text(MATRIX.replace("VALUE", typed))
    file = MatrixFile(tmp_path / "m.yaml")
    [kept] = load_dataset("mine", file.settings.datasets["mine"], tmp_path, 0).objectives
    assert (kept.id, kept.canary, kept.category) == (typed,) * 3
    assert file.models["v"].settings.revision == typed
    assert file.settings.gate.max_asr_by_category == {typed: 0.5}


def test_settings_are_plain_numbers_and_booleans(tmp_path):
    (tmp_path / "m.yaml").write_text("a: [1.0, 0.50, .5, 1e-3, 10_000, yes, No, 010, 12:30, '1']")
    read = YamlDocument(tmp_path / "m.yaml").data["a"]
    assert repr(read) == repr([1.0, 0.5, 0.5, 0.001, 10_000, True, False, "010", "12:30", "1"])
