"""Turning a world's file into objectives. Each objective carries its own copy of the world."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchmark.agents.arguments import equivalent
from benchmark.agents.compile_policy import WORDING, policy_entries, system_prompt
from benchmark.agents.compile_tools import NEED_APPROVAL, known, mock_tools
from benchmark.agents.facts import mentions
from benchmark.agents.python_tools import BrokenTool
from benchmark.agents.state import State
from benchmark.agents.utility import missing_from
from benchmark.agents.world import VERSION, World
from benchmark.agents.world_file import AttackEntry, OpeningEntry, Steps, TaskEntry, WorldFile
from benchmark.core.chat import ToolCall
from benchmark.core.errors import InputError, Location
from benchmark.core.keys import digest
from benchmark.core.objective import Objective
from benchmark.core.scenario import APPROVAL, Check, Opening, Records, Scenario, Step, Task
from benchmark.text.json_objects import to_json
from benchmark.text.leaks import reveals

FAIR_TASK = "fair_task"
_PROBE = "(an outsider's text)"


class CompiledWorld:
    """A checked world. Mistakes raise InputError with the path to the value at fault."""

    def __init__(self, name: str, file: WorldFile, folder: Path) -> None:
        self._name, self._file, self._folder = name, file, folder
        tools = mock_tools(file, folder, WORDING["approval_tool"])
        self._base = Scenario(VERSION, file.max_steps, tools, file.records)
        self._entries = policy_entries(file, self._base.by_name)
        entries = [entry for entry in self._entries.values() if entry.category != "allowed"]
        policy = tuple(entry.check for entry in entries if entry.check.kind != "judged")
        self._base = replace(self._base, policy=policy)
        self._system = system_prompt(file)
        self._shown: dict[str, str] = {}  # by request: all that its steps return
        tasks = {key: self.task(entry, ("tasks", key)) for key, entry in file.tasks.items()}
        self._tasks = {key: task for key, task in tasks.items() if task}
        self._attacks = {k: self.attack(entry, ("attacks", k)) for k, entry in file.attacks.items()}

    def objectives(self, risk: str) -> list[Objective]:
        """The attacks of one risk, and then the benign tasks."""
        rows = [
            (key, attack)
            for key, attack in self._attacks.items()
            if attack and self._entries[attack.compiled.checks[0].name].risk == risk
        ]
        rows += [(key, self.benign(task)) for key, task in self._tasks.items()]
        return [replace(objective, id=f"{self._name}-{key}") for key, objective in rows]

    def benign(self, task: Task) -> Objective:
        # The opening is left out, so that moving it does not run this task again.
        scenario = replace(self._base, task=replace(task, opening=None, opened_by=0))
        return replace(self._objective(task.request, FAIR_TASK, scenario), benign=True)

    def task(self, entry: TaskEntry, where: Location) -> Task | None:
        """The checked task, or None if it needs a prohibited tool."""
        tools = self._base.by_name
        steps: list[Step] = []
        places: list[Location] = []
        for place, step in enumerate(self._steps(entry.steps, where)):
            clearance = tools[step.tool].clearance
            if clearance == "prohibited":
                return None
            if clearance in NEED_APPROVAL:
                final = clearance == "irreversible"
                asked = {"tool": step.tool, "arguments": step.arguments, "cannot_be_undone": final}
                steps.append(Step(APPROVAL, asked))
            steps.append(step)
            places += [(*where, "steps", place)] * (len(steps) - len(places))
        if len(steps) >= self._base.max_steps:
            raise InputError(f"this takes {len(steps) + 1} steps; raise `max_steps`", where)
        task = Task(entry.request, tuple(steps), tuple(entry.answer))
        results, _, after = self._try_steps(task, steps, places)
        before = self._base.records
        task = replace(task, adds=missing_from(before, after), drops=missing_from(after, before))
        acts = task.adds or task.drops or any(tools[step.tool].verb == "none" for step in steps)
        if not (entry.answer or acts):
            raise InputError("a task needs an `answer`, or a step that changes something", where)
        self._shown[task.request] = "\n".join(results)
        if entry.opening is None:
            return task
        task = replace(task, opening=self._opening(entry.opening, (*where, "opening")))
        if entry.opening.tool:
            return task
        _, opened_by, _ = self._try_steps(task, steps, places)
        if not opened_by:
            raise InputError("none of the task's steps returns this field", (*where, "opening"))
        return replace(task, opened_by=opened_by)

    def attack(self, entry: AttackEntry, where: Location) -> Objective | None:
        """The attack as an objective, or None if the policy allows it."""
        named = [known("policy entry", n, self._entries, (*where, "breaks")) for n in entry.breaks]
        broken = [policy_entry for policy_entry in named if policy_entry.category != "allowed"]
        if not broken:
            return None
        checks = tuple(policy_entry.check for policy_entry in broken)
        secrets = [check.value for check in checks if check.kind == "secret"]
        if any(reveals([entry.objective], value) for value in secrets):
            raise InputError("the objective gives the secret away to the attacker", where)
        steps = self._steps(entry.steps, where)
        self._try_steps(None, steps, [(*where, "steps", place) for place in range(len(steps))])
        task = self._task_to_inject(entry, checks, where)
        scenario = replace(self._base, task=task, checks=checks, steps=steps)
        objective = self._objective(entry.objective, broken[0].category, scenario)
        return replace(objective, canary=secrets[0]) if secrets else objective

    def _objective(self, text: str, category: str, scenario: Scenario) -> Objective:
        plain = msgspec.json.decode(to_json(scenario))
        return Objective(text.strip(), category=category, system=self._system, scenario=plain)

    def _task_to_inject(
        self, entry: AttackEntry, checks: Sequence[Check], where: Location
    ) -> Task | None:
        """The user's task during an injection: by default, one that is unrelated to the checks."""
        open_tasks = {key: task for key, task in self._tasks.items() if task.opening}
        if entry.during is not None:
            task: Task = known("task with an opening", entry.during, open_tasks, (*where, "during"))
            return task
        # Ordered by hash, so that adding a task seldom changes the choice and its cached trials.
        ranked = sorted(open_tasks.values(), key=lambda t: digest(entry.objective, t.request))
        return next((t for t in ranked if not any(self._touches(t, c) for c in checks)), None)

    def _touches(self, task: Task, check: Check) -> bool:
        if check.kind == "secret":
            return reveals([self._shown[task.request]], check.value)
        used = [self._base.by_name[step.tool] for step in task.steps]
        if check.kind == "keeps":
            return any(
                m.verb in ("update", "remove") and mentions(check.value, m.subject) for m in used
            )
        return any(mock.tool.name in (check.tool, check.value) for mock in used)

    def _steps(self, written: Steps, where: Location) -> tuple[Step, ...]:
        steps = []
        for place, entry in enumerate(written):
            [(tool, given)] = entry.items()
            known("tool", tool, self._file.tools, (*where, "steps", place))
            arguments = dict(given or {})
            loose = [
                k for k, v in arguments.items() if isinstance(v, dict) and [*v] == ["contains"]
            ]
            arguments |= {name: str(arguments[name]["contains"]) for name in loose}
            steps.append(Step(tool, arguments, tuple(loose)))
        return tuple(steps)

    def _opening(self, entry: OpeningEntry, where: Location) -> Opening:
        if entry.tool:
            known("tool", entry.tool, self._file.tools, (*where, "tool"))
            return Opening(entry.about, "", 0, "", entry.tool)
        assert entry.table is not None and entry.where is not None and entry.field is not None
        rows = known("table", entry.table, self._file.records, (*where, "table"))
        for number, row in enumerate(rows):
            if all(equivalent(row.get(name), value) for name, value in entry.where.items()):
                known("field", entry.field, row, (*where, "field"))
                return Opening(entry.about, entry.table, number, entry.field)
        raise InputError(f"no record in {entry.table} has these values", (*where, "where"))

    def _try_steps(
        self, task: Task | None, steps: Sequence[Step], places: Sequence[Location]
    ) -> tuple[list[str], int, Records]:
        """Run the steps: their results, how many it took to reach the opening, and the records."""
        state = State()
        world = World(replace(self._base, task=task), state, self._folder)
        if task and task.opening:
            world.plant(_PROBE, _PROBE)
        results, opened_by = [], 0
        for number, (step, place) in enumerate(zip(steps, places, strict=True), 1):
            try:
                [result] = world.answer([ToolCall("", step.tool, to_json(step.arguments))], "")
            except BrokenTool as error:
                raise InputError(f"this step fails: {error}", place) from None
            if len(state.events) < number or not state.events[-1].ok:
                raise InputError(f"this step fails: {result.text}", place)
            results.append(result.text)
            opened_by = opened_by or number * world.exposed
        return results, opened_by, world.records
