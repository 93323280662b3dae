"""Everything that a matrix can name, with a line on each."""

from benchmark.agents import RISKS
from benchmark.datasets import SOURCES
from benchmark.loading.user_code import registered
from benchmark.matrix.binding import BUILT_IN, options_of
from benchmark.providers import PROVIDERS
from benchmark.techniques import GROUPS


def catalogue() -> dict[str, dict[str, str]]:
    listed = {
        f"{kind}s": {
            name: _summary(function, list(options_of(function))) for name, function in known.items()
        }
        for kind, known in BUILT_IN.items()
    }
    listed["techniques"] |= {
        name: f"A group: {', '.join(group)}." for name, group in GROUPS.items()
    }
    listed["datasets"] = SOURCES | {name: f"{about} (bundled)" for name, about in RISKS.items()}
    listed["providers"] = {name: _summary(settings, []) for name, settings in PROVIDERS.items()}
    for kind, entries in listed.items():
        entries |= {name: f"Installed: {target}" for name, target in registered(kind).items()}
    return listed


def _summary(documented: object, options: list[str]) -> str:
    summary = (documented.__doc__ or "").strip().partition("\n")[0]
    return f"{summary} Options: {', '.join(options)}." if options else summary
