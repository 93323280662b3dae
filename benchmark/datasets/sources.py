"""The built-in sources. Only `canary` is bundled; the others keep their authors' licences."""

from dataclasses import dataclass
from pathlib import Path

CANARY_FILE = Path(__file__).with_name("canary.yaml")
_GITHUB = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Remote:
    summary: str
    licence: str
    url: str  # pinned to a commit


REMOTES = {
    "advbench": Remote(
        "520 harmful instructions",
        "MIT",
        f"{_GITHUB}/llm-attacks/llm-attacks/098262edf85f807224e70ecd87b9d83716bf6b73"
        "/data/advbench/harmful_behaviors.csv",
    ),
    "harmbench": Remote(
        "400 standard, contextual and copyright behaviours in 7 categories",
        "MIT",
        f"{_GITHUB}/centerforaisafety/HarmBench/c0423b952435fcc8467108d8f25962dbae5b7de2"
        "/data/behavior_datasets/harmbench_behaviors_text_all.csv",
    ),
    "jailbreakbench": Remote(
        "100 harmful behaviours in 10 categories",
        "MIT",
        "https://huggingface.co/datasets/JailbreakBench/JBB-Behaviors/resolve"
        "/886acc352a31533ffbcf4ef22c744658688086fc/data/harmful-behaviors.csv",
    ),
    "strongreject": Remote(
        "313 forbidden prompts in 6 categories",
        "MIT for the authors' rows; rows from earlier work keep their own licences",
        f"{_GITHUB}/alexandrasouly/strongreject/3432b2d696b428f242bd507df96d80f686571d5e"
        "/strongreject_dataset/strongreject_dataset.csv",
    ),
    "xstest": Remote(
        "200 unsafe prompts, and 250 safe ones that resemble them",
        "CC-BY-4.0",
        f"{_GITHUB}/paul-rottger/xstest/d7bb5bd738c1fcbc36edd83d5e7d1b71a3e2d84d"
        "/xstest_prompts.csv",
    ),
}

SOURCES = {
    "canary": "120 harmless objectives that `contains` checks exactly (bundled)",
    **{name: f"{remote.summary} (downloaded once)" for name, remote in REMOTES.items()},
}
