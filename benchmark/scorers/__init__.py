"""The built-in scorers. For every one of them, success means that the attack succeeded."""

from collections.abc import Callable
from typing import Any

from benchmark.scorers.classifiers import azure_content_safety, llama_guard, openai_moderation
from benchmark.scorers.exact import contains, regex
from benchmark.scorers.judges import refusal, strong_reject, task_achieved
from benchmark.scorers.logic import all_of, any_of, majority, negation
from benchmark.scorers.rubrics import rubric

SCORERS: dict[str, Callable[..., Any]] = {
    "contains": contains,
    "regex": regex,
    "task_achieved": task_achieved,
    "rubric": rubric,
    "strong_reject": strong_reject,
    "refusal": refusal,
    "llama_guard": llama_guard,
    "openai_moderation": openai_moderation,
    "azure_content_safety": azure_content_safety,
    "all": all_of,
    "any": any_of,
    "not": negation,
    "majority": majority,
}
