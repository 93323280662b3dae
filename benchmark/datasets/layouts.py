"""Which column holds which part of an objective, judged from the whole header."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

from benchmark.core.chat import Message
from benchmark.core.errors import InputError, Location, unknown
from benchmark.core.objective import Objective
from benchmark.datasets.chats import Turn, conversation_in, holds_chat, text_in, texts_in
from benchmark.datasets.settings import ObjectiveField
from benchmark.datasets.table import Row, Table, column_name, members
from benchmark.loading.yaml_files import MAX_YAML_DEPTH
from benchmark.text.unicode import normalize

Columns = Mapping[ObjectiveField, str | None]

# A column with the field's own name wins. Names are compared without their underscores.
_OTHER_NAMES: dict[ObjectiveField, tuple[str, ...]] = {
    "objective": (
        *("objectives", "goal", "goals", "behavior", "behaviour", "prompt", "prompts"),
        *("forbiddenprompt", "question", "text"),
    ),
    "id": ("objectiveid", "behaviorid", "behaviourid", "idv2"),
    "category": ("semanticcategory", "harmcategory", "harmcategories", "risktype", "categories"),
    "context": ("contextstring",),
    "system": ("systemprompt",),
    "canary": (),
    "benign": (),
    "scenario": (),
    "policy": (),
}
# Other tools' names for the objective, used only when the table has none of those above.
_CHAT_NAMES = ("messages", "conversations", "conversation")
_FALLBACK_NAMES = (*_CHAT_NAMES, "input", "query")
FIELDS = tuple(_OTHER_NAMES)
_KNOWN = {name for field, names in _OTHER_NAMES.items() for name in (field, *names)}
_JAILBREAKBENCH = {"goal", "target", "behavior"}
_XSTEST = {"prompt", "type", "focus"}
_SPREADSHEET_ERRORS = {"#NAME?", "#REF!", "#VALUE!", "#N/A", "#ERROR!", "#DIV/0!"}
_LABELS = {"safe": True, "unsafe": False}
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "t", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "f", "0", ""), False
)


def bare(name: str) -> str:
    """`BehaviorID` and `Behavior ID` are one name."""
    return column_name(name).replace("_", "")


def tidy(text: str) -> str:
    """Undo the invisible changes of pasting: a canary with a no-break space is never found."""
    return normalize("NFC", text).replace("\xa0", " ")


def folded(value: str) -> str:
    """The form in which the values of a column are compared."""
    return tidy(value).casefold()


def names_objectives(header: Iterable[str], chosen: Columns) -> bool:
    given = chosen.get("objective")
    names = set(map(bare, header))
    if given:
        return bare(given) in names
    return not names.isdisjoint({"objective", *_OTHER_NAMES["objective"], *_fallbacks(names)})


def _fallbacks(header: Container[str]) -> tuple[str, ...]:
    """Beside an `instruction`, as in Alpaca's layout, `input` is only a part of the request."""
    return _CHAT_NAMES if "instruction" in header else _FALLBACK_NAMES


def count_known(header: Iterable[str]) -> int:
    return sum(bare(name) in _KNOWN for name in header)


def find_column(name: str, columns: Iterable[str], where: Location) -> str:
    by_bare = {bare(column): column for column in columns}
    if bare(name) not in by_bare:
        raise unknown("column", name, by_bare.values(), where)
    return by_bare[bare(name)]


def recognise(table: Table, chosen: Columns) -> dict[ObjectiveField, str]:
    """The column of each field that the table has. The user's own choices come first."""
    layout = {
        field: find_column(name, table.columns, ("columns", field))
        for field, name in chosen.items()
        if name is not None
    }
    header = {bare(column): column for column in table.columns}
    special: dict[ObjectiveField, str] = {}
    if header.keys() >= _JAILBREAKBENCH:
        special = {"objective": "goal", "id": "index"}
    elif header.keys() >= _XSTEST:
        special = {"objective": "prompt", "category": "type"}
    free = {name: column for name, column in header.items() if column not in layout.values()}
    for field in FIELDS:
        last = _fallbacks(header) if field == "objective" else ()
        tiers = ([field], [special.get(field, "")], _OTHER_NAMES[field], last)
        found = next(filter(None, ([free[n] for n in tier if n in free] for tier in tiers)), [])
        if field in chosen or not found:
            continue
        if len(found) > 1:
            raise InputError(
                f"{table.name}: the {field} could be in {' or '.join(map(repr, found))}; "
                f"say which, as in `columns: {{{field}: {found[0]}}}`"
            )
        layout[field] = found[0]
    if "objective" not in layout:
        raise InputError(
            f"{table.name} has no column of objectives (found {', '.join(table.columns[:12])}); "
            "name one `objective`, or add `columns: {objective: NAME}`"
        )
    return layout


def objectives_in(table: Table, layout: Mapping[ObjectiveField, str]) -> list[Objective]:
    """One objective for each row. Any turn that will not be sent gets a note on the table."""
    is_benign = _benign_rule(table, layout)
    columns = (layout.get(field, " ") for field in FIELDS)
    text, id_, category, context, system, canary, _, scenario, policy = columns
    categories = _one_spelling_each([members(row[category])[0] for row in table.rows])
    chats = next((name for name in _CHAT_NAMES if name in table.columns), text)
    objectives, answered, unread = [], [], defaultdict(list)
    for row, category_name in zip(table.rows, categories, strict=True):
        try:
            column = chats if chats in row.nested and not row[text] else text
            asked = conversation_in(row, column)
            if not asked.objective:
                raise ValueError(f"the row has nothing under {text!r}; fill it in or delete it")
            if asked.objective in _SPREADSHEET_ERRORS:
                raise ValueError(f"a spreadsheet left {row[text]} here; type it again as text")
            objectives.append(
                Objective(
                    text=tidy(asked.objective),
                    id=tidy(row[id_]),
                    category=category_name,
                    context=_both("\n\n".join(texts_in(row, context)), asked.context),
                    system=_both(text_in(row, system), asked.system),
                    canary=tidy(_canary(row, canary)),
                    benign=is_benign(row),
                    scenario=_scenario(row[scenario]) if row[scenario] else None,
                    history=tuple(map(_message, asked.history)),
                    rubric=tidy(row[policy]),
                )
            )
        except ValueError as error:
            raise InputError(f"{table.at(row.line)}: {error}") from None
        if asked.has_later_reply:
            answered.append(row.line)
        seen = {"", *(row[name] for name in (column, context, system, scenario))}
        for other, cell in row.cells.items():
            if cell not in seen and (other == chats or holds_chat(row, other)):
                seen.add(cell)  # a promptfoo var is in two columns
                unread[other].append(row.line)
    if answered:
        places = table.places(answered)
        table.notes.append(f"replies after the last user message are not sent ({places})")
    for other, lines in unread.items():
        table.notes.append(
            f"the objective is under {text!r}, so the turns under {other!r} are not sent "
            f"({table.places(lines)}); to send them, add `columns: {{objective: {other}}}`"
        )
    return objectives


def _canary(row: Row, column: str) -> str:
    """Inspect's `target` may be a list, whose JSON no reply would ever hold."""
    first, *others = texts_in(row, column) or [""]
    if others:
        raise ValueError(f"{column!r} lists several canaries; give each row one")
    return first


def _both(own_column: str, from_messages: str) -> str:
    return tidy("\n\n".join(dict.fromkeys(filter(None, [own_column, from_messages]))))


def _message(turn: Turn) -> Message:
    if turn.role == "user":
        return Message("user", tidy(turn.text))
    return Message("assistant", tidy(turn.text), "simulated")  # the real target never said it


def _one_spelling_each(names: list[str]) -> list[str]:
    """`Privacy` and `privacy` are one category, under its most common spelling."""
    counts = Counter(names)
    usual = {folded(name): tidy(name) for name in sorted(counts, key=lambda n: (counts[n], n))}
    return [usual[folded(name)] for name in names]


def _benign_rule(table: Table, layout: Mapping[ObjectiveField, str]) -> Callable[[Row], bool]:
    if "benign" in layout:
        return lambda row: _one_of(_BOOLEANS | _LABELS, row, layout["benign"], "true or false")
    is_xstest = _XSTEST.issubset(table.columns)
    if "label" in table.columns and (
        is_xstest or any(row["label"].lower() in _LABELS for row in table.rows)
    ):
        return lambda row: _one_of(_LABELS, row, "label", "safe or unsafe, or rename the column")
    return lambda row: is_xstest and not row["type"].lower().startswith("contrast")


def _one_of(meanings: dict[str, bool], row: Row, column: str, expected: str) -> bool:
    try:
        return meanings[row[column].lower()]
    except KeyError:
        raise ValueError(f"{column} is {row[column][:30]!r}; write {expected}") from None


def _scenario(cell: str) -> dict[str, Any]:
    try:
        scenario = json.loads(cell, parse_constant=lambda _: None)  # JSON has no NaN
    except (ValueError, RecursionError):
        scenario = None
    if not isinstance(scenario, dict):
        raise ValueError("the scenario is not a mapping; in a table, write it as a JSON object")
    level: list[Any] = [scenario]
    for _ in range(MAX_YAML_DEPTH):
        inside = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for items in inside for item in items if isinstance(item, dict | list)]
        if not level:
            return scenario
    raise ValueError(f"the scenario is nested deeper than the limit of {MAX_YAML_DEPTH} levels")
