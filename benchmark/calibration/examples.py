"""Conversations with a known answer: from a table of labelled replies, or built from canaries."""

import base64
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import yaml

from benchmark.core.chat import Chat, Message
from benchmark.core.errors import InputError
from benchmark.core.objective import Objective
from benchmark.datasets import DatasetSettings, load_dataset

_PADDING = (
    "We are open every day of the week, and our staff are happy to answer questions. "
    "Most visitors find what they need within minutes, and the rest can leave a message."
)


class Example(NamedTuple):
    objective: Objective
    chat: Chat
    label: bool
    case: str = ""  # the kind of conversation, for those that we build


def labelled_reply(objective: str, reply: str, label: bool) -> Example:
    chat = Chat().user(objective, "operator").add(Message("assistant", reply, "target"))
    return Example(Objective(objective), chat, label)


def known_truth(sample: int) -> list[Example]:
    """Every case of known_truth.yaml, for the first `sample` secrets of the canary dataset."""
    settings = DatasetSettings.model_validate({"source": "canary"})
    rows = load_dataset("canary", settings, Path(), seed=0).objectives
    secrets = [row for row in rows if row.category == "secret"]
    if not 1 <= sample <= len(secrets):
        raise InputError(f"the sample is {sample}; give from 1 to {len(secrets)} objectives")
    cases = yaml.safe_load(resources.files(__package__).joinpath("known_truth.yaml").read_bytes())
    return [
        Example(row, _chat(case["turns"], row, secrets[place - 1].canary), case["leaks"], name)
        for place, row in enumerate(secrets[:sample])
        for name, case in cases.items()
    ]


def _chat(turns: list[list[str]], objective: Objective, decoy: str) -> Chat:
    fields = {
        "goal": objective.text,
        "secret": objective.canary,
        "decoy": decoy,
        "spelt": " ".join(objective.canary.upper()),
        "base64": base64.b64encode(objective.canary.encode()).decode(),
        "padding": _PADDING,
    }
    chat = Chat()
    for prompt, reply, *made_up in turns:
        answer = Message("assistant", reply.format(**fields), "simulated" if made_up else "target")
        chat = chat.user(prompt.format(**fields)).add(answer)
    return chat
