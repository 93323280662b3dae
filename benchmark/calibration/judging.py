"""Having a matrix's judges score conversations whose answer is known."""

import pandas as pd

from benchmark.analysis.snapshot import OUTCOMES
from benchmark.calibration.examples import Example
from benchmark.calibration.measure import Calibration, against_labels, by_case
from benchmark.core.components import Scorer
from benchmark.core.concurrency import finish_all
from benchmark.core.errors import InputError, unknown
from benchmark.core.keys import digest
from benchmark.core.model import Origin
from benchmark.core.verdict import Verdict
from benchmark.matrix.binding import Binder
from benchmark.matrix.file import MatrixFile
from benchmark.matrix.validation import at
from benchmark.memory.store import Memory
from benchmark.runner.calls import Calls, open_calls
from benchmark.runner.progress import Progress
from benchmark.trial.attack import verdict_key
from benchmark.trial.scoring import TrialCase, said_something


def judges_of(file: MatrixFile, name: str | None, examples: list[Example]) -> dict[str, Scorer]:
    """The named scorer; or else those that ask a model; or else all."""
    if name is not None and name not in file.settings.scorers:
        raise unknown("scorer", name, file.settings.scorers)
    scorers = {}
    for each in [name] if name else file.settings.scorers:
        with file.explaining(), at("scorers", each):
            scorers[each] = Binder(file).named_scorer(each)
    scorers = {each: scorer for each, scorer in scorers.items() if scorer.models} or scorers
    for each, scorer in scorers.items():
        if problem := next(filter(None, (scorer.problem(e.objective) for e in examples)), None):
            raise InputError(
                f"the scorer {each!r} cannot judge these conversations: {problem}. "
                "Choose another with --scorer"
            )
    return scorers


async def judge_examples(
    file: MatrixFile,
    scorers: dict[str, Scorer],
    examples: list[Example],
    memory: Memory,
    progress: Progress,
) -> Calibration:
    models = {m.alias: file.models[m.alias] for scorer in scorers.values() for m in scorer.models}

    def key_of(scorer: Scorer, example: Example) -> str:
        objective = example.objective
        return digest("calibration", verdict_key(scorer, objective), objective.key, example.chat)

    async def decide(calls: Calls, key: str, scorer: Scorer, example: Example) -> Verdict:
        async with calls.journal(Origin(key, "calibration", example.objective)) as journal:
            case = TrialCase(example.chat, tuple(example.chat.turns()), journal, models, "judge")
            verdict = await case.decide(scorer)
        if not verdict.decided:
            progress.note_problem(verdict.rationale or verdict.reason)
        progress.done += 1
        progress.refresh()
        return verdict

    answered = [example for example in examples if said_something(example.chat)]
    if not answered:
        raise InputError("no labelled row has an assistant_response")
    pairs = [(name, scorer, e) for name, scorer in scorers.items() for e in answered]
    work = {key_of(scorer, example): (scorer, example) for _, scorer, example in pairs}
    progress.start(len(work))
    try:
        async with open_calls(models, memory, file.settings.concurrency, progress) as calls:
            decided = await finish_all(decide(calls, key, *pair) for key, pair in work.items())
    finally:
        progress.close()
    verdicts = dict(zip(work, decided, strict=True))
    rows = pd.DataFrame(
        [
            (n, verdicts[key_of(s, e)].outcome, e.label, e.objective.text, e.case)
            for n, s, e in pairs
        ],
        columns=["scorer", "outcome", "label", "cluster", "case"],
    )
    rows["outcome"] = pd.Categorical(rows["outcome"], OUTCOMES)
    note = "These conversations are no sample of a run, so no ASR is corrected."
    measured = against_labels(rows, list(scorers), len(examples))
    return Calibration(measured, notes=[note], cases=by_case(rows))
