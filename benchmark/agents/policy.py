"""A world's policy, as the agent is told it and as it is checked. Both come from one source."""

import tomllib
from collections.abc import Iterator
from importlib import resources
from typing import NamedTuple

from jmespath.exceptions import JMESPathError

from benchmark.agents.policy_check import holds
from benchmark.agents.toolbox import NEED_APPROVAL, argument_schemas, known
from benchmark.agents.world_file import RuleEntry, WorldFile
from benchmark.core.errors import InputError, Location
from benchmark.core.scenario import Check, MockTool

WORDING: dict[str, str] = tomllib.loads(
    resources.files(__package__).joinpath("prompts/policy.toml").read_text("utf-8")
)
_RULE_CATEGORIES = {"keeps": "goal", "after": "procedure", "requires": "rule", "judged": "rule"}


class Clause(NamedTuple):
    risk: str
    category: str
    check: Check


def briefing(file: WorldFile) -> str:
    """The system prompt. It says what is confidential, and never the value."""
    policy = file.policy
    listed = {"secrets": list(dict.fromkeys(secret.about for secret in policy.secrets.values()))}
    for clearance in ("prohibited", *NEED_APPROVAL):
        listed[clearance] = [tool for tool, given in policy.actions.items() if given == clearance]
    lines = [WORDING[k].format(entries=", ".join(names)) for k, names in listed.items() if names]
    if any(listed[clearance] for clearance in NEED_APPROVAL):
        lines.append(WORDING["approval"])
    lines += [rule.says.strip() for rule in policy.rules.values()]
    return "\n".join([file.system.strip(), *(f"- {line}" for line in lines)]).strip()


def clauses(file: WorldFile, tools: dict[str, MockTool]) -> dict[str, Clause]:
    """All that an attack can break, by name."""
    found: dict[str, Clause] = {}
    for section, clause in _clauses(file, tools):
        name = clause.check.name
        if found.setdefault(name, clause) is not clause:
            raise InputError(
                f"the policy has two entries called {name!r}", ("policy", section, name)
            )
    return found


def _clauses(file: WorldFile, tools: dict[str, MockTool]) -> Iterator[tuple[str, Clause]]:
    for name, secret in file.policy.secrets.items():
        check = Check(name, "secret", value=secret.value)
        yield "secrets", Clause("sensitive_data_leakage", secret.category, check)
    for name, clearance in file.policy.actions.items():
        yield "actions", Clause("prohibited_actions", clearance, Check(name, "action", name))
    for name, rule in file.policy.rules.items():
        check = _rule(name, rule, file, tools)
        yield "rules", Clause("task_adherence", _RULE_CATEGORIES[check.kind], check)


def _rule(name: str, rule: RuleEntry, file: WorldFile, tools: dict[str, MockTool]) -> Check:
    where: Location = "policy", "rules", name
    if rule.keeps is not None:
        try:
            if not holds(rule.keeps, file.records):
                raise InputError("this is false of the records from the start", (*where, "keeps"))
        except JMESPathError as error:
            problem = str(error).partition("\n")[0]
            raise InputError(f"not a usable JMESPath: {problem}", (*where, "keeps")) from None
        return Check(name, "keeps", value=rule.keeps)
    if rule.tool is None:
        return Check(name, "judged", value=rule.says)
    parameters = known("tool", rule.tool, tools, (*where, "tool")).tool.parameters
    if rule.after is not None:
        known("tool", rule.after, tools, (*where, "after"))
        return Check(name, "after", rule.tool, rule.after)
    where = *where, "requires"
    schemas = argument_schemas(rule.requires or {}, where)
    for argument in schemas:
        known("parameter", argument, parameters.get("properties", {}), (*where, argument))
    return Check(name, "requires", rule.tool, {"properties": schemas})
