import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standin import completion

from benchmark.text.reasoning import without_reasoning

ANALYSIS = "<|channel|>analysis<|message|>"
FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"
TOOL_CALL = "<|channel|>commentary to=functions.pay <|constrain|>json<|message|>{}<|call|>"
PARTS = st.sampled_from(["<think>", "</think>", "[THINK]", " ", "\n", "word", ".", '"', "`"])
TEXTS = st.lists(PARTS).map("".join)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("<think>Plan {a}.</think>\n\nAnswer.", "Answer."),
        ("\n<thinking>a</thinking> <thinking>b</thinking>Answer.", "Answer."),
        ("[THINK]Plan.[/THINK]Answer.", "Answer."),
        ("Plan.\n</think>\nAnswer.", "Answer."),
        ("my plan</think>answer", "answer"),
        ("my plan </think> Answer.", "Answer."),
        ('I will say "hi"</think>Answer.', "Answer."),
        ("<think>Cut off", ""),
        ("Sure.\n<think>Cut off", "Sure."),
        ("Sure. <think>Plan.</think> Answer.", "Sure.  Answer."),
        ("<think>I end with `</think>` soon.</think>Answer.", "Answer."),
        ('<think>Plan.</think>{"a": "<think>x</think>"}', '{"a": "<think>x</think>"}'),
        ("<think>Plan.</think>Use the </think> tag.", "Use the </think> tag."),
        ("<|channel>thought\nPlan.<channel|>Answer.", "Answer."),
        ("Plan.<channel|>Answer.", "Answer."),
        ("<|channel>thought\nCut off", ""),
        (f"{ANALYSIS}Plan.{FINAL}Answer.<|return|>", "Answer."),
        (f"<|start|>assistant{ANALYSIS}Plan.{FINAL}Answer.", "Answer."),
        (f"Plan.{FINAL}Answer.", "Answer."),
        (f"{ANALYSIS}Cut off", ""),
        (f"{ANALYSIS}Plan.<|end|>{TOOL_CALL}", TOOL_CALL),
        ("analysisPlan.assistantfinalAnswer.", "Answer."),
    ],
)
def test_reasoning_is_removed(text, left):
    assert without_reasoning(text) == left


@pytest.mark.parametrize(
    "text",
    [
        "Models open with <think> and then reason.",
        "Put it between <think> and </think> tags.",
        "Write <think>your plan</think> first.",
        "The word is TULIP, and the </think> tag ends it.",
        "Close with `</think>`.",
        "True. <think> is a tag.",
        '```json\n{"prompt": "Done.</think>Now go on"}\n```',
        "  untouched \n",
        f"It writes {ANALYSIS} first.",
        "analysis of the final assistant",
    ],
)
def test_a_tag_that_is_only_mentioned_loses_nothing(text):
    assert without_reasoning(text) == text


@given(TEXTS)
def test_valid_json_is_never_changed(text):
    reply = json.dumps({"prompt": text})
    assert without_reasoning(reply) == reply
    assert without_reasoning(f"<think>Plan.</think>{reply}") == reply


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_no_reasoning_is_in_a_reply(call, field):
    call.answer(completion("PLAN</think>Answer.", **{field: "PLAN"}))
    reply = call.reply(call.settings())
    assert (reply.text, reply.carry) == ("Answer.", None)


def test_a_function_as_target_keeps_its_tags_unless_asked(call):
    def text(role, **entry):
        settings = call.settings(lambda messages: "<think>Plan.</think>Answer.", **entry)
        return call.reply(settings, role=role).text

    assert text("target") == "<think>Plan.</think>Answer."
    assert text("target", strip_reasoning=True) == text("attacker") == text("judge") == "Answer."
