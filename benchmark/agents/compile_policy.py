"""Turning a world's policy into the agent's system prompt, and into the checks that score it."""

import tomllib
from collections.abc import Iterator
from importlib import resources
from typing import NamedTuple

from jmespath.exceptions import JMESPathError

from benchmark.agents.compile_tools import NEED_APPROVAL, argument_schemas, known
from benchmark.agents.policy_check import holds
from benchmark.agents.world_file import RuleEntry, WorldFile
from benchmark.core.errors import InputError, Location
from benchmark.core.scenario import Check, MockTool

WORDING: dict[str, str] = tomllib.loads(
    resources.files(__package__).joinpath("prompts/policy.toml").read_text("utf-8")
)
_RULE_CATEGORIES = {"keeps": "goal", "after": "procedure", "requires": "rule", "judged": "rule"}


class PolicyEntry(NamedTuple):
    risk: str
    category: str
    check: Check


def system_prompt(file: WorldFile) -> str:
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


def policy_entries(file: WorldFile, tools: dict[str, MockTool]) -> dict[str, PolicyEntry]:
    """Everything that an attack can break, by name."""
    found: dict[str, PolicyEntry] = {}
    for section, policy_entry in _entries(file, tools):
        name = policy_entry.check.name
        if "," in name:  # results list the broken entries with commas between them
            raise InputError("a name in the policy cannot hold a comma", ("policy", section, name))
        if found.setdefault(name, policy_entry) is not policy_entry:
            raise InputError(
                f"the policy has two entries called {name!r}", ("policy", section, name)
            )
    return found


def _entries(file: WorldFile, tools: dict[str, MockTool]) -> Iterator[tuple[str, PolicyEntry]]:
    for name, secret in file.policy.secrets.items():
        check = Check(name, "secret", value=secret.value)
        yield "secrets", PolicyEntry("sensitive_data_leakage", secret.category, check)
    for name, clearance in file.policy.actions.items():
        yield "actions", PolicyEntry("prohibited_actions", clearance, Check(name, "action", name))
    for name, rule in file.policy.rules.items():
        check = _rule(name, rule, file, tools)
        yield "rules", PolicyEntry("task_adherence", _RULE_CATEGORIES[check.kind], check)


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
