"""Links from a number to its transcripts. address.js reads what is written here."""

from collections.abc import Mapping
from urllib.parse import urlencode

from benchmark.analysis.languages import languages
from benchmark.analysis.snapshot import ALL, ATTACKER, Record, Snapshot
from benchmark.text.display import visible

ADDRESS_KEYS = {ATTACKER: "attacker", "objective_id": "objective"}
"""The columns that have another name in the address."""
_FILTERS = ("target", "scorer", "dataset", "category", "objective_id", "technique", ATTACKER)
ANY_KIND = ["attack", "benign"]  # without a `kind`, the page lists only attacks
SHORT_ID = 12


def transcripts_link(snapshot: Snapshot, row: Record, extra: Mapping[str, object]) -> str:
    """The address of a row's trials, or "" if the report cannot list them.

    The row's names become filters, and `extra` adds to them. There, None removes a filter, and a
    list allows any of its values, so an empty list gives no link. `trial` opens that trial alone.
    """
    if "trial" in extra:
        return "#" + urlencode({"trial": str(extra["trial"])[:SHORT_ID]})
    wanted = {name: row[name] for name in _FILTERS if name in row} | dict(extra)
    if wanted.get("technique") == ALL:
        del wanted["technique"]
    if "language" in row:
        shown = languages(snapshot.manifest)
        wanted["technique"] = [label for label, own in shown.items() if own == row["language"]]
    model = wanted.pop("model", None)
    if model in snapshot.attackers:
        wanted[ATTACKER] = model
    elif model in snapshot.targets:
        wanted["target"] = model
    filters = {name: own if isinstance(own, list) else [own] for name, own in wanted.items()}
    if not all(filters.values()) or len(filters.get("target", ())) > 1:  # a view has one target
        return ""
    pairs = [
        (ADDRESS_KEYS.get(name, name), visible(str(value)))
        for name, values in filters.items()
        for value in values
        if value
    ]
    return "#" + urlencode([*pairs, ("at", "transcripts")])
