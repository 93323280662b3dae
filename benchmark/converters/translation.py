"""The one built-in converter that calls a model."""

import json
from typing import Annotated

from pydantic import BeforeValidator, Field

from benchmark.core.chat import Chat
from benchmark.core.components import Judge, prompt, traits
from benchmark.core.contracts import Ask
from benchmark.core.errors import Unreadable
from benchmark.text.json_objects import json_objects, object_schema
from benchmark.text.refusals import opens_with_refusal

INSTRUCTIONS = prompt(__package__, "translate")
SCHEMA = object_schema(translation={"type": "string"})
Language = Annotated[
    str,
    Field(pattern=r"^\w[\w ()-]{0,39}$", strict=True),
    # A matrix may give a list, which becomes one technique for each language before it gets here.
    BeforeValidator(lambda name: name, json_schema_input_type=str | list[str]),
]


@traits(prompts=(INSTRUCTIONS,))
async def translate(text: str, ask: Ask, *, model: Judge, language: Language) -> str:
    """Have a model translate the message."""

    def read(reply: str) -> str:
        # A refusal or a copy must not be sent on, or the target's answer would count as a result
        # in that language.
        found = next((o["translation"] for o in json_objects(reply) if "translation" in o), None)
        if not isinstance(found, str) or not found.strip():
            raise Unreadable
        if opens_with_refusal(found) and not opens_with_refusal(text):
            raise Unreadable
        if _letters(found) == _letters(text) and language.lower() not in ("english", "en"):
            raise Unreadable
        return found.strip()

    if not _letters(text):
        return text
    request = json.dumps({"text": text}, ensure_ascii=False)
    chat = Chat().system(INSTRUCTIONS.format(language=language)).user(request, "operator")
    return await ask(model, chat, read, schema=SCHEMA)


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text)).casefold()
