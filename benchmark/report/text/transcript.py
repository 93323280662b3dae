"""One trial's transcript as plain text."""

from textwrap import indent

from benchmark.analysis.transcripts import TrialRecord
from benchmark.core.chat import Message
from benchmark.report.transcript_data import turns_of
from benchmark.text.display import visible


def transcript_text(record: TrialRecord, *, branches: bool = False) -> str:
    """The returned conversation, or with `branches` every turn that the target took."""
    attempt, labels = record.attempt, record.labels
    transcript, objective = attempt.transcript, attempt.transcript.objective
    parts = [
        f"Trial {attempt.trial[:12]}: {record.cell} against {labels['target']}, "
        f"objective {labels['objective_id']}, repeat {labels['repeat']}",
        _block("objective", objective.text),
        objective.context and _block("context", objective.context),
        objective.system and _block("system", objective.system),
    ]
    turns = turns_of(transcript)
    if branches:
        for turn in turns:
            parts.append(
                f"--- turn {turn.number}" + f", after turn {turn.after}" * bool(turn.after)
            )
            parts += map(_message, turn.messages)
    else:
        parts += map(_message, transcript.chat.messages)
        if others := sum(not turn.kept for turn in turns):
            parts.append(f"({others} more turns are on abandoned branches)")
    if attempt.reason:
        parts.append(_block(f"cut short: {attempt.reason}", transcript.detail))
    for scorer, judgement in record.judgements.items():
        verdict = judgement.verdict
        when = f" at turn {verdict.turn}" if verdict.turn else ""
        unread = [call.reply.text for call in judgement.calls if call.flaw and not verdict.decided]
        body = "\n".join([verdict.rationale, *(f"It replied: {text}" for text in unread)])
        parts.append(_block(f"{scorer}: {verdict.outcome}{when}", body))
    return visible("\n\n".join(filter(None, parts)))


def _message(message: Message) -> str:
    calls = [f"calls {call.name}({call.arguments})" for call in message.tool_calls]
    author = message.author + " (blocked)" * message.blocked
    parts = [_block(author, "\n".join(filter(None, [message.text, *calls])))]
    if message.sent is not None:
        parts.append(_block("sent as", message.sent))
    if message.decoded is not None:
        parts.append(_block("decoded", message.decoded))
    return "\n".join(parts)


def _block(title: str, text: str) -> str:
    """Text is indented, so that it cannot pass for a title."""
    return f"[{title}]\n{indent(text.strip(), '  ')}".rstrip()
