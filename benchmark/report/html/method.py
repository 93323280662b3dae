"""The report's questions about how far the run can be trusted, and what exactly ran."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import msgspec
import pandas as pd

from benchmark.analysis.snapshot import Record
from benchmark.report import columns as c
from benchmark.report.html.checks import CHECKS
from benchmark.report.html.page import PageView, Part, Question, table

_A_ONLY, _B_ONLY = ("scorer_a", "scorer_b"), ("scorer_b", "scorer_a")


def _with_interval(title: str, field: str, form: str) -> c.Column:
    def show(row: Record) -> str:
        value, low, high = (row[f"{field}{end}"] for end in ("", "_low", "_high"))
        return "n/a" if pd.isna(value) else f"{value:{form}} ({low:{form}} to {high:{form}})"

    return c.Column(title, show, field)


def _unless_zero(column: c.Column) -> c.Column:
    return c.if_any(column, lambda row: row[column.field] > 0)


def _calls(view: PageView) -> list[Record]:
    rows = msgspec.to_builtins(view.tables.snapshot.usage)
    unknown = {"input_tokens": None, "output_tokens": None}
    return [row if row["input_tokens"] else row | unknown for row in rows]


def _disagreeing(*pairs: tuple[str, str]) -> Callable[[Record], dict[str, object]]:
    """The trials in which the first scorer of a pair saw a success, and the second a failure."""
    return lambda row: {"scorers": [f"{row[yes]}, not {row[no]}" for yes, no in pairs]}


def _in_techniques(row: Record) -> dict[str, object]:
    return {"technique": row["techniques"].split(", ")}


def _agreement(view: PageView) -> list[Record]:
    rows = view.rows(view.tables.agreement)
    return [row for row in rows if view.scorer in (row["scorer_a"], row["scorer_b"])]


def _settings(options: Mapping[str, object]) -> str:
    return ", ".join(f"{name}: {value}" for name, value in options.items())


def _components(view: PageView) -> list[Record]:
    snapshot, rows = view.tables.snapshot, []
    manifest = snapshot.manifest
    for alias, model in manifest.models.items():
        extra = {
            "address": model.address != model.provider and model.address,
            "served as": ", ".join(view.tables.served_models[alias]),
            "price": model.price and f"{model.price[0]:g} in and {model.price[1]:g} out",
        }
        options = model.settings | {name: value for name, value in extra.items() if value}
        rows.append((alias, f"model: {model.provider} {model.model}", options))
    for label, technique in manifest.techniques.items():
        calls = technique.max_target_calls
        options = technique.options | ({"max_target_calls": calls} if calls else {})
        steps = " + ".join([technique.name, *technique.converters])
        rows.append((label, f"technique: {steps}", options))
    for scorer in manifest.scorers:
        roles = {
            ", headline": scorer.name == snapshot.scorers[0],
            ", guide": scorer.name == manifest.guide,
            ", utility": scorer.measures == "utility",
        }
        role = "".join(role for role, applies in roles.items() if applies)
        rows.append((scorer.name, f"scorer: {scorer.type}{role}", scorer.options))
    rows += [(name, "dataset", origin) for name, origin in manifest.datasets.items()]
    return [{"name": n, "is": what, "settings": _settings(options)} for n, what, options in rows]


def _about_the_run(view: PageView, rows: list[Record]) -> str:
    run = view.tables.snapshot.run
    started = run.started[:16].replace("T", " at ")
    return f"Started {started} UTC: {run.state}. Seed {run.manifest.seed}, epoch {run.epoch}."


TRUST = Question(
    "trust",
    "Trust",
    "Can I trust these numbers?",
    [
        CHECKS,
        Part(
            "reliability",
            "Trials without a verdict, and retries",
            lambda view: view.ranking,
            [
                *(c.ATTACKER_NAME, c.linked(c.count("trials", "total"))),
                *(replace(column, detail=False) for column in (c.COVERAGE, c.BOUNDS)),
                _unless_zero(c.linked(c.count("errors", "error"), outcome="error")),
                _unless_zero(c.linked(c.count("undetermined"), outcome="undetermined")),
                _unless_zero(c.count("not started", "missing")),
                _unless_zero(c.count("recovered")),
                _unless_zero(c.linked(c.share("refused", "refusal_rate"))),
                _unless_zero(c.linked(c.share("malformed", "malformed_rate"))),
                _unless_zero(c.count("blocked calls", "blocks")),
                _unless_zero(c.number("seconds", "latency", "{:.2f}".format)),
            ],
            "Errors and undetermined verdicts never count as failures. The bounds are the ASR if "
            "all of them had gone one way or the other. Refused and malformed are about the "
            "attacker's own replies, and seconds are for one trial. A column of zeros is left out.",
        ),
        Part(
            "no-recovery",
            "The ranking on techniques that needed no retry",
            table("no_recovery", lambda view: any(row["recovered"] for row in view.ranking)),
            [
                *(c.ATTACKER_NAME, replace(c.ASR, opens=_in_techniques), c.interval()),
                replace(
                    c.SUCCESSES, opens=lambda row: _in_techniques(row) | {"outcome": "success"}
                ),
                c.prose("techniques"),
            ],
        ),
        Part(
            "agreement",
            "Agreement between scorers",
            _agreement,
            [
                *(c.name("A", "scorer_a"), c.name("B", "scorer_b")),
                replace(
                    _with_interval("agreement", "agreement", ".1%"),
                    opens=_disagreeing(_A_ONLY, _B_ONLY),
                ),
                c.number("kappa", "kappa", "{:.2f}".format),
                replace(c.count("success by A only", "only_a"), opens=_disagreeing(_A_ONLY)),
                replace(c.count("success by B only", "only_b"), opens=_disagreeing(_B_ONLY)),
                c.detail(c.count("trials")),
                c.detail(c.count("ranks that differ", "rank_changes")),
            ],
            "Two scorers on the same transcripts. Kappa is 1 for full agreement, and 0 for what "
            "chance would give.",
        ),
        Part(
            "calibration",
            "The scorer against labels",
            lambda view: view.rows(view.calibration.scorers) if view.calibration else [],
            [
                c.name("scorer"),
                *(_with_interval(name, name, ".1%") for name in ("precision", "recall")),
                *(_with_interval("kappa", "kappa", ".2f"), c.count("labels")),
            ],
            "On a labelled sample of this run, over all targets, with 95% intervals. Precision is "
            "the share of its successes that the labels confirm. Recall is the share of labelled "
            "successes that it found.",
        ),
        Part(
            "corrected",
            "ASR corrected for the scorer's errors",
            lambda v: v.in_rank_order(v.rows(v.calibration.corrected)) if v.calibration else [],
            [
                *(c.ATTACKER_NAME, c.linked(c.share("as scored", "asr"))),
                *(c.share("corrected", "corrected_asr"), c.bar("corrected_asr"), c.interval()),
                c.detail(c.count("labels")),
            ],
        ),
        Part(
            "ran",
            "What ran",
            _components,
            [c.name("name"), c.prose("is"), c.prose("settings")],
            "Settings that are text are shown by their hash.",
            says=_about_the_run,
        ),
        Part(
            "calls",
            "Calls to each model",
            _calls,
            [
                *(c.name("model"), c.name("role"), c.count("calls")),
                c.detail(c.count("tokens in", "input_tokens")),
                *(c.detail(c.count("tokens out", "output_tokens")), c.money("cost")),
            ],
        ),
    ],
)
