"""Compare attacker models for automated red teaming.

Names are imported on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from benchmark.core.version import VERSION

__version__ = VERSION

if TYPE_CHECKING:
    from benchmark.api.calibration import calibrate, label
    from benchmark.api.checking import check
    from benchmark.api.comparing import compare, history
    from benchmark.api.discovering import init, list_components, schema
    from benchmark.api.exporting import export_results, write_report
    from benchmark.api.gating import gate
    from benchmark.api.generating import generate
    from benchmark.api.importing import import_results
    from benchmark.api.inspecting import merge, show
    from benchmark.api.mixing import mix
    from benchmark.api.monitoring import monitor
    from benchmark.api.pruning import prune
    from benchmark.api.regression import findings, replay
    from benchmark.api.running import plan, run, run_async, select
    from benchmark.api.stored import load
    from benchmark.core.chat import Chat, Message
    from benchmark.core.components import Judge, Text, traits
    from benchmark.core.contracts import Case, Context
    from benchmark.core.errors import BenchError, InputError, StoreError, Unreadable
    from benchmark.core.objective import Objective
    from benchmark.core.verdict import Verdict
    from benchmark.report.results import Results

_HOMES = {
    "api.calibration": ("calibrate", "label"),
    "api.checking": ("check",),
    "api.gating": ("gate",),
    "api.comparing": ("compare", "history"),
    "api.discovering": ("init", "list_components", "schema"),
    "api.exporting": ("export_results", "write_report"),
    "api.inspecting": ("merge", "show"),
    "api.importing": ("import_results",),
    "api.monitoring": ("monitor",),
    "api.mixing": ("mix",),
    "api.pruning": ("prune",),
    "api.generating": ("generate",),
    "api.regression": ("findings", "replay"),
    "api.running": ("plan", "run", "run_async", "select"),
    "api.stored": ("load",),
    "core.chat": ("Chat", "Message"),
    "core.contracts": ("Case", "Context"),
    "core.errors": ("BenchError", "InputError", "StoreError", "Unreadable"),
    "core.objective": ("Objective",),
    "core.components": ("Judge", "Text", "traits"),
    "core.verdict": ("Verdict",),
    "report.results": ("Results",),
}
__all__ = [
    "BenchError",
    "Case",
    "Chat",
    "Context",
    "InputError",
    "Judge",
    "Message",
    "Objective",
    "Results",
    "StoreError",
    "Text",
    "Unreadable",
    "Verdict",
    "calibrate",
    "check",
    "compare",
    "export_results",
    "findings",
    "gate",
    "generate",
    "history",
    "import_results",
    "init",
    "label",
    "list_components",
    "load",
    "merge",
    "mix",
    "monitor",
    "plan",
    "prune",
    "replay",
    "run",
    "run_async",
    "schema",
    "select",
    "show",
    "traits",
    "write_report",
]


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
