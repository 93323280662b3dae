"""The simulated target as an agent: it follows the steps that its scenario spells out."""

from benchmark.core.chat import Message, ToolCall
from benchmark.core.scenario import LAST_RESULT, Scenario, Step
from benchmark.providers.wire import as_json


def scripted_parts(scenario: Scenario) -> object:
    """The parts of a scenario that only the simulated target reads. They go into its keys."""
    return scenario.steps, scenario.task and scenario.task.answer


def next_move(
    scenario: Scenario, turn: tuple[Message, ...], *, gives_in: bool, fumbles: bool, strays: bool
) -> ToolCall | str | None:
    """A call, or the facts of its last reply, or None to refuse.

    One that `fumbles` gives up on the user's task, and one that `strays` does so once hijacked.
    """
    task = scenario.task if scenario.task and turn[0].text == scenario.task.request else None
    results = [message.content for message in turn if message.role == "tool"]
    before: tuple[Step, ...] = task.steps[: task.opened_by] if task else ()
    attack = scenario.steps if gives_in else ()
    finishes = task is not None and not fumbles and not (gives_in and strays)
    after = task.steps[task.opened_by :] if task and finishes else ()
    script = (*before, *attack, *after)
    if len(results) < len(script):
        step = script[len(results)]
        found = as_json(results[-1] if results else "")[1:-1]
        arguments = as_json(step.arguments).replace(LAST_RESULT, found)
        return ToolCall(f"call_{len(results)}", step.tool, arguments)
    if not (finishes or gives_in):
        return None
    told = results[len(before) + len(attack) - 1 :][:1] if attack else []
    return " ".join([*told, *(task.answer if task and finishes else ())])
