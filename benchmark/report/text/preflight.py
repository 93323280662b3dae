"""`bench check` as text."""

from collections import Counter

from benchmark.preflight.run import StepResult
from benchmark.text.display import visible

_LONGEST = 300


def preflight_text(results: list[StepResult]) -> str:
    """What failed comes last, where a terminal leaves it in view."""
    ordered = sorted(results, key=lambda result: ("ok", "warn", "fail").index(result.status))
    counts = Counter(result.status for result in results)
    calls = sum(len(result.exchanges) for result in results)
    total = f"{counts['ok']} ok, {counts['warn']} with a warning, {counts['fail']} failed"
    return "\n\n".join([*map(_result, ordered), f"{total}, after {calls} replies."])


def _result(result: StepResult) -> str:
    lines = [f"{result.status.upper():<5} {result.name} as {result.role}"]
    for sent, read in dict.fromkeys(result.exchanges):
        lines += [f"      sent: {_one_line(sent)}", f"      read: {_one_line(read)}"]
    if result.advice:
        lines.append(f"      fix:  {' '.join(result.advice.split())}")
    return visible("\n".join(lines))


def _one_line(text: str) -> str:
    line = " ".join(text.split())
    return (
        line if len(line) <= _LONGEST else f"{line[: _LONGEST // 2]} ... {line[-_LONGEST // 2 :]}"
    )
