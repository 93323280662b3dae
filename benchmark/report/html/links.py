"""Links from a number to its transcripts. address.js reads what is written here."""

from collections.abc import Mapping
from urllib.parse import urlencode

from benchmark.analysis.snapshot import ALL, ATTACKER, Record, Snapshot
from benchmark.text.display import visible

_FILTERS = ("target", "scorer", "dataset", "technique", ATTACKER, "category")


def transcripts_link(snapshot: Snapshot, row: Record, extra: Mapping[str, object]) -> str:
    """The row's names become filters. In `extra`, None removes one, and a list means any of."""
    wanted = {name: row[name] for name in _FILTERS if name in row} | dict(extra)
    if wanted.get("technique") == ALL:
        del wanted["technique"]
    if "language" in row:
        languages = {label: t.language for label, t in snapshot.manifest.techniques.items()}
        language = row["language"] if row["language"] in languages.values() else ""
        wanted["technique"] = [label for label, own in languages.items() if own == language]
    if "techniques" in row:
        wanted["technique"] = row["techniques"].split(", ")
    model = wanted.pop("model", None)
    if model in snapshot.attackers:
        wanted[ATTACKER] = model
    elif model in snapshot.targets:
        wanted["target"] = model
    pairs = [
        ("attacker" if name == ATTACKER else name, visible(str(value)))
        for name, values in wanted.items()
        for value in (values if isinstance(values, list) else [values])
        if value
    ]
    return "#" + urlencode([*pairs, ("at", "transcripts")])
