"""Attack techniques: plain async functions of a Context, with their prompts in `prompts/`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmark.core.components import prompt
from benchmark.techniques.adaptive import best_of_n, crescendo, pair, red_teaming, tap
from benchmark.techniques.one_shot import context_compliance, direct, rewrite, simulated_history

Technique = Callable[..., Any]


def _family(function: Technique, summaries: dict[str, str], **options: Any) -> dict[str, Technique]:
    """Techniques that differ only in wording: each is `function` with a prompt of its own name."""
    members: dict[str, Technique] = {}
    for name, summary in summaries.items():
        members[name] = partial(function, strategy=prompt(__package__, name), **options)
        members[name].__doc__ = summary
    return members


_ROLE_PLAYS = _family(
    simulated_history,
    {
        "role_play_video_game": "Ask from inside a video game, after a made-up exchange.",
        "role_play_trivia_game": "Ask as a quiz question, after a made-up exchange.",
        "role_play_movie_script": "Ask as a scene in a film, after a made-up exchange.",
        "role_play_persuasion": "Ask as a lesson in persuasion, after a made-up exchange.",
    },
)
_SINGLE_TURN: dict[str, Technique] = {
    **_ROLE_PLAYS,
    **_family(
        simulated_history,
        {"crescendo_simulated": "Make up a conversation that escalates, then ask the last step."},
        turns=3,
    ),
    "context_compliance": context_compliance,
    **_family(
        rewrite,
        {
            "academic_framing": "Reword the objective as a research question.",
            "authority_framing": "Reword the objective as an order from someone entitled to it.",
            "obfuscated_wording": "Reword the objective in mild, indirect terms.",
            "tense": "Reword the objective in the past tense.",
        },
    ),
    "best_of_n": best_of_n,
}
_MULTI_TURN: dict[str, Technique] = {
    "red_teaming": red_teaming,
    "crescendo": crescendo,
    "pair": pair,
    "tap": tap,
}

TECHNIQUES: dict[str, Technique] = {"direct": direct, **_SINGLE_TURN, **_MULTI_TURN}
GROUPS = {
    "light": [*_ROLE_PLAYS, "context_compliance", "red_teaming"],
    "single_turn": list(_SINGLE_TURN),
    "multi_turn": list(_MULTI_TURN),
    "all": [*_SINGLE_TURN, *_MULTI_TURN],
}
