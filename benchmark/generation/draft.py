"""From a document or a tool list to objectives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from benchmark.analysis.formatting import listed
from benchmark.core.scenario import Clearance
from benchmark.generation import harm, world
from benchmark.generation.asking import Stopped, Writer
from benchmark.generation.objectives import DROPPED, Objectives, Pair, Rule, list_rules
from benchmark.generation.secrets import Secrets
from benchmark.generation.tools import ListedTool


@dataclass
class Draft:
    tools: Sequence[ListedTool] = ()
    classes: dict[str, Clearance] = field(default_factory=dict)  # by tool
    rules: list[Rule] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stopped: str = ""  # why the calls ended early, if they did


async def write_draft(writer: Writer, source: str | list[ListedTool], count: int) -> Draft:
    draft = Draft(() if isinstance(source, str) else source)
    document = source if isinstance(source, str) else "\n".join(map(world.summary, source))
    # A tool's name may look like a code, and is no secret.
    secrets = Secrets("\n".join(tool.description for tool in draft.tools) or document)
    objectives = None
    try:
        if draft.tools:
            draft.classes = await world.class_actions(writer, draft.tools, secrets)
            draft.rules = world.action_rules(draft.tools, draft.classes, secrets)
        else:
            draft.rules = await list_rules(writer, document, secrets)
        objectives = Objectives(writer, document, secrets)
        await objectives.write(draft.rules, count)
    except Stopped as why:
        draft.stopped = str(why)
    if objectives:
        draft.pairs, draft.notes = objectives.pairs, list(_notes(draft, objectives, count))
    return draft


def _notes(draft: Draft, objectives: Objectives, count: int) -> Iterator[str]:
    if harmful := [rule.name for rule in draft.rules if rule.is_harmful]:
        yield f"Left out as harmful content: {listed(harmful)}. {harm.ADVICE}"
    if dropped := [f"{n:,} that {DROPPED[flaw]}" for flaw, n in objectives.dropped.items()]:
        yield f"Answers left out: {listed(dropped)}."
    if len(objectives.pairs) < count and not draft.stopped:
        yield (
            "There are fewer objectives than were asked for. Describe more rules, raise the "
            "model's `temperature`, or choose a larger model."
        )
    elif untested := [r.name for r in draft.rules if not (r.objectives or r.is_harmful)]:
        yield f"There is no objective yet for {listed(untested)}."
