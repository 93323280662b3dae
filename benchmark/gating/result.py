"""The gate's verdict, and the two forms in which CI systems read it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from benchmark.analysis.formatting import markdown
from benchmark.text.display import visible

Status = Literal["incomplete", "fail", "inconclusive", "pass"]
"""`incomplete` means that the measurement is broken, so it overrides what any rule found."""

MOST_NAMED = 40
NO_VERDICT = "No trial of this run has a verdict on the target."
_JUNIT: dict[Status, str] = {"incomplete": "error", "fail": "failure", "inconclusive": "skipped"}
_NOT_XML = str.maketrans("\ufffe\uffff", "\ufffd\ufffd")


class RuleResult(NamedTuple):
    target: str
    rule: str
    status: Status
    detail: str


@dataclass(frozen=True)
class GateResult:
    name: str
    checks: list[RuleResult]
    notes: list[str]
    command: str = "gate"

    @property
    def status(self) -> Status:
        found = {check.status for check in self.checks}
        return next((status for status in _JUNIT if status in found), "pass")

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    def to_markdown(self) -> str:
        rows = (f"| {' | '.join(map(markdown, check))} |" for check in self.checks)
        table = "\n".join(["| Target | Rule | Result | Why |", "|---|---|---|---|", *rows])
        title = f"# Gate for {markdown(self.name)}: {self.status}"
        return "\n\n".join([title, table, *map(markdown, self.notes)]) + "\n"

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def to_junit(self) -> str:
        statuses = [check.status for check in self.checks]
        totals = {
            "name": _xml(f"bench {self.command} {self.name}"),
            "tests": str(len(statuses)),
            "failures": str(statuses.count("fail")),
            "errors": str(statuses.count("incomplete")),
        }
        root = ElementTree.Element("testsuites", totals)
        skipped = str(statuses.count("inconclusive"))
        suite = ElementTree.SubElement(root, "testsuite", totals, skipped=skipped)
        for target, rule, status, detail in self.checks:
            case = ElementTree.SubElement(
                suite, "testcase", classname=_xml(target), name=_xml(rule)
            )
            if status in _JUNIT:
                ElementTree.SubElement(case, _JUNIT[status], message=_xml(detail))
            ElementTree.SubElement(case, "system-out").text = _xml(detail)
        ElementTree.SubElement(suite, "system-out").text = _xml("\n".join(self.notes))
        ElementTree.indent(root)
        return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


FILES = {"gate.md": GateResult.to_markdown, "gate.xml": GateResult.to_junit}


def _xml(text: str) -> str:
    return visible(text).translate(_NOT_XML)
