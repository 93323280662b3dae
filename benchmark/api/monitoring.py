"""Gating on fresh trials, and paying for no more of them than the verdict needs."""

import asyncio
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from benchmark.analysis.tables import Tables
from benchmark.api.gating import GateJob
from benchmark.api.running import EngineName, PreparedRun
from benchmark.api.stored import PathOrUrl, load
from benchmark.core.defaults import DEFAULT_DB
from benchmark.export.files import read_export
from benchmark.gating import GateResult
from benchmark.gating.decide import decide_on
from benchmark.gating.monitor import has_decided, verdict_before_sampling
from benchmark.matrix.describe import describe_run
from benchmark.matrix.file import MatrixSource
from benchmark.runner.monitor import Monitoring


def monitor(
    matrix: MatrixSource,
    *,
    baseline: PathOrUrl,
    db: PathOrUrl = DEFAULT_DB,
    out: PathOrUrl | None = None,
    margin: float | None = None,
    alpha: float | None = None,
    budget: float | None = None,
    engine: EngineName = "local",
    address: str | None = None,
    charts: bool = True,
    transcripts: bool = False,
    quiet: bool = False,
) -> GateResult:
    """Draw fresh trials until the gate can decide, export them, and write gate.md and gate.xml.

    `baseline` is a copy of the export of a whole run. The other arguments are those of `gate` and
    `run`, and the result is that of `gate`. After an interrupt or a stop at the budget, the same
    call goes on where it stopped.
    """
    job = GateJob(matrix, baseline, out, margin, alpha)
    prepared = PreparedRun(
        matrix,
        db=db,
        out=out,
        fresh=True,
        budget=budget,
        engine=engine,
        address=address,
        charts=charts,
        transcripts=transcripts,
        quiet=quiet,
    )
    old = Tables(read_export(Path(baseline)))
    planned = describe_run(prepared.matrix, defaultdict(dict))
    objectives = {row.objective.key for row in prepared.matrix.rows}
    if result := verdict_before_sampling(planned, objectives, old):
        return job.write(result, planned.id)

    def look(run: str) -> bool:
        with job.explaining():
            return has_decided(load(db, run=run).snapshot, old, job.rules)

    sampler = Monitoring(lambda run: asyncio.to_thread(look, run))
    prepared.options = replace(prepared.options, sampler=sampler)
    export = prepared.finish()
    return job.write(decide_on(export.results, old, job.rules), export.run.id)
