"""`bench generate` as text."""

from collections.abc import Sequence
from pathlib import Path

from benchmark.analysis.formatting import listed
from benchmark.generation.draft import Draft
from benchmark.generation.files import YAML
from benchmark.report.text.terminal import table, wrapped
from benchmark.text.json_objects import to_json


def draft_text(draft: Draft, written: Sequence[Path], dataset: str) -> str:
    """`dataset` is the path for the matrix to give, or empty if there is nothing to run."""
    counts = {rule.name: len(rule.objectives) for rule in draft.rules}
    parts = []
    if draft.classes:
        actions = [(name, given, counts.get(name, 0)) for name, given in draft.classes.items()]
        parts.append(table(["Tool", "Class to confirm", "Objectives"], actions, 2))
    elif draft.rules:
        rules = [(rule.name, counts[rule.name], rule.text) for rule in draft.rules]
        parts.append(table(["Rule", "Objectives", "Policy"], rules, 3))
    notes = list(draft.notes)
    if draft.stopped:
        notes.append(f"Stopped early: {draft.stopped}. The same command goes on from here.")
    twins = 0 if draft.tools else sum(bool(pair.twin) for pair in draft.pairs)
    notes.append(
        f"Wrote {listed(written)}. Objectives: {len(draft.pairs):,}. Benign twins: {twins:,}. "
        "A model wrote them, so read them before you commit them."
        if written
        else "Nothing was written."
    )
    parts += map(wrapped, notes)
    if dataset:
        parts.append(_entries(draft, dataset))
    return "\n\n".join(parts)


def _entries(draft: Draft, dataset: str) -> str:
    entry, scorer = f"path: {to_json(dataset)}", "type: agent"
    if not draft.tools:
        entry, scorer = f"{entry}, benign: true", "type: rubric, model: YOUR_JUDGE"
    elif dataset.lower().endswith(YAML):
        entry = f"source: prohibited_actions, worlds: [{to_json(dataset)}]"
    lines = "datasets:", f"  generated: {{{entry}}}", "scorers:", f"  policy: {{{scorer}}}"
    return "\n  ".join(["To run them, put this in the matrix:", *lines])
