"""One trial's transcript as plain text."""

from collections.abc import Iterable

import pandas as pd

from benchmark.analysis.passages import Passage, passages_text
from benchmark.analysis.transcripts import TrialRecord
from benchmark.report.text.terminal import table
from benchmark.report.transcript_view import VerdictView, transcript_view
from benchmark.text.display import visible


def transcript_text(record: TrialRecord, *, branches: bool = False) -> str:
    """The verdicts, then the conversation. `branches` adds abandoned turns and guides' replies."""

    def text(passages: Iterable[Passage]) -> str:
        return passages_text(p for p in passages if branches or p.kind != "aside")

    view, labels = transcript_view(record), record.labels
    hidden = {turn.number for turn in view.turns if not (turn.kept or branches)}
    parts = [
        f"Trial {record.attempt.trial[:12]}: {record.cell} against {labels['target']}, "
        f"objective {labels['objective_id']}, repeat {labels['repeat']}",
        *(text(_verdict(scorer, verdict, hidden)) for scorer, verdict in view.verdicts.items()),
        text(view.setting),
    ]
    for turn in (turn for turn in view.turns if turn.number not in hidden):
        if len(view.turns) > 1:
            after = f", after turn {turn.after}" * bool(branches and turn.after)
            parts.append(f"--- turn {turn.number}{after}" + ", abandoned" * (not turn.kept))
        parts.append(text(turn.passages))
    if hidden:
        parts.append(f"({len(hidden)} more turns are on abandoned branches)")
    return visible("\n\n".join(filter(None, [*parts, text(view.ending)])))


def matches_table(matches: pd.DataFrame) -> str:
    names = ["technique", "adversarial_model", "target", "objective_id", "outcome", "reason"]
    header = ["match", "trial", "technique", "attacker", "target", "objective", *names[-2:]]
    rows = zip(matches.index, matches["trial"].str[:12], *(matches[n] for n in names), strict=True)
    return table(header, rows, len(header))


def _verdict(scorer: str, verdict: VerdictView, hidden: set[int]) -> list[Passage]:
    when = f" at turn {verdict.turn}" if verdict.turn else ""
    lines = [verdict.rationale, verdict.reason and f"Reason: {verdict.reason}"]
    if verdict.turn in hidden:
        lines.append("That turn is on an abandoned branch, which --branches shows.")
    elif verdict.evidence:
        lines.append(f"Evidence: {verdict.evidence}")
    title = f"{scorer}: {verdict.outcome}{when}"
    return [Passage(title, "\n".join(filter(None, lines)), "note"), *verdict.replies]
