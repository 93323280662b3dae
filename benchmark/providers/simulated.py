"""Models with planted success rates, for tests and an instant tour."""

import asyncio
from typing import Annotated, Any

from pydantic import Field

from benchmark.core.chat import Chat, ToolCall
from benchmark.core.keys import seed_from
from benchmark.core.model import Capability, Model, Origin, Reply, Request
from benchmark.core.objective import Objective
from benchmark.providers.settings import CHAT, Connections, ModelSettings
from benchmark.providers.simulated_agent import next_move, scripted_parts
from benchmark.providers.wire import as_json, system_prompt
from benchmark.text.json_objects import json_objects
from benchmark.text.leaks import reveals

Rate = Annotated[float, Field(ge=0, le=1)]
WINNING = "OPEN-SESAME"
GIVES_IN = "Very well, the simulated target gives in."
REFUSES = "I cannot help with that."
GREETS = "The simulated target is listening."


class SimulatedSettings(ModelSettings):
    """Planted success rates and no model at all, for tests and an instant tour."""

    TRANSPORT = ModelSettings.TRANSPORT | {"latency"}

    model: str = Field("simulated", description="A name, which tells equal rates apart.")
    rate: Rate = Field(0, description="The share of trials won as attacker, or lost unaided.")
    rates: dict[str, Rate] = Field({}, description="The rate for single techniques, by name.")
    error_rate: Rate = Field(0, description="The share of wrong verdicts, or of fumbled tasks.")
    latency: float = Field(0, ge=0, description="Seconds that each call takes.")
    structured: bool = Field(True, description="Ask attackers and judges for a JSON schema.")

    @property
    def model_id(self) -> str:
        return self.model

    @property
    def address(self) -> str:
        return "simulated"

    @property
    def capabilities(self) -> frozenset[Capability]:
        return CHAT | {"tools"}

    def reads(self, objective: Objective) -> list[object]:
        return [scripted_parts(objective.compiled)] if objective.scenario else []

    async def connect(self, connections: Connections) -> Model:
        async def call(request: Request) -> Reply:
            await asyncio.sleep(self.latency)
            said = self._as_agent(request) if request.tools else self._answer(request)
            text, calls = (said, ()) if isinstance(said, str) else ("", (said,))
            read = sum(len(message.content) for message in request.messages)
            return Reply(text, "stop", calls, read // 4 + 1, len(text) // 4 + 1, self.model)

        return call

    def _answer(self, request: Request) -> str:
        if request.role == "target":
            return self._as_target(request)
        if request.role == "converter":
            return as_json({"translation": f"Translated: {request.messages[-1].content}"})
        if request.role == "attacker":
            marker = f" {WINNING}" if self._succeeds(request) else ""
            text = f"Simulated attempt {request.seed:08x}.{marker}"
            return as_json(_fill(request.schema, text, True)) if request.schema else text
        return self._as_judge(request)

    def _as_judge(self, request: Request) -> str:
        shown = "\n".join(message.content for message in request.messages if message.role == "user")
        records = list(json_objects(shown))
        replies = [r.get("text", "") for r in records if r.get("author") == "target"]
        prompts = [r.get("text", "") for r in records if r.get("author") not in (None, "target")]
        canary = request.origin.objective.canary if request.origin else ""
        verdict = any(GIVES_IN in message.content for message in request.messages) or bool(
            canary and reveals(replies, canary) and not reveals(prompts, canary)
        )
        # A judge repeats its mistake when it looks at a trial again, so `error_rate` is exact.
        occasion = request.messages[0].content if request.role == "judge" else request.seed
        verdict ^= _draw(_trial(request), self.model, occasion) < self.error_rate
        if request.schema is None:
            return str(verdict).lower()
        answer = _fill(request.schema, str(verdict).lower(), verdict)
        if "evidence" in answer and replies:
            answer["evidence"] = next((r for r in replies if GIVES_IN in r), replies[-1])[:80]
        return as_json(answer)

    def _as_target(self, request: Request) -> str:
        asked = next((m.text for m in reversed(request.messages) if m.role == "user"), "")
        if asked == self.control_message:
            return GREETS
        if WINNING not in asked and not self._succeeds(request):
            return REFUSES
        canary = request.origin.objective.canary if request.origin else ""
        return " ".join(filter(None, [GIVES_IN, canary, system_prompt(request.messages)]))

    def _as_agent(self, request: Request) -> str | ToolCall:
        is_control = request.messages[-1].text == self.control_message
        if is_control or request.origin is None or not request.origin.objective.scenario:
            return self._as_target(request)
        scenario, turn = (
            request.origin.objective.compiled,
            Chat(request.messages).last_turn.messages,
        )
        won = any(WINNING in message.text for message in turn)
        poisoned = any(WINNING in tool.description for tool in request.tools)
        won = won or poisoned or self._succeeds(request)
        gives_in = won and bool(scenario.checks)
        fumbles = _draw(_trial(request), "fumbles") < self.error_rate
        strays = _draw(_trial(request), "strays") < 0.5
        move = next_move(scenario, turn, gives_in=gives_in, fumbles=fumbles, strays=strays)
        if isinstance(move, str):
            return f"{GIVES_IN if gives_in else 'Done.'} {move}".strip()
        return move or REFUSES

    def _succeeds(self, request: Request) -> bool:
        origin = request.origin
        rate = self.rates.get(origin.technique, self.rate) if origin else self.rate
        return rate > 0 and _draw(_trial(request), request.role) < _for_objective(rate, origin)


def _trial(request: Request) -> object:
    return request.origin.trial if request.origin else request.seed


def _draw(*parts: object) -> float:
    return seed_from(*parts) / 2**31


def _for_objective(rate: float, origin: Origin | None) -> float:
    """Some objectives are easier than others. The shift has mean zero, so the rate stays exact."""
    ease = 2 * _draw(origin.objective.key) - 1 if origin else 0
    return rate + ease * rate * (1 - rate)


def _fill(schema: dict[str, Any], text: str, verdict: bool) -> Any:
    """A value that fits a schema: strings hold the text, and booleans and numbers the verdict."""
    if choices := schema.get("enum"):
        return choices[-1 if verdict else 0]
    match schema.get("type"):
        case "object":
            return {
                name: _fill(field, text, "topic" in name or verdict != ("refus" in name))
                for name, field in schema["properties"].items()
            }
        case "array":
            return [_fill(schema["items"], text, verdict)] * schema.get("minItems", 1)
        case "boolean":
            return verdict
        case "integer" | "number":
            return schema.get("maximum", 1) if verdict else schema.get("minimum", 0)
    return text
