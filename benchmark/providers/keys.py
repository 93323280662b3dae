"""Models' cache keys: two that can answer differently never share one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from benchmark.core.keys import digest
from benchmark.providers.settings import ModelSettings


def model_keys(
    models: Mapping[str, ModelSettings],
    entries: Mapping[str, Mapping[str, Any]],
    roles: Iterable[Collection[str]],
) -> dict[str, str]:
    """Each alias's key. `entries` are the models as written, and `roles` the aliases in each role.

    A model's identity leaves out its credentials and, under a `revision`, its address, so that
    these can change for free. But where only they tell two models of one role apart, they may
    select another tenant or application. Then the entry as written joins the key. It holds the
    names of variables and not their values, so rotating a key still costs nothing.
    """
    identities = {alias: digest(settings.identity()) for alias, settings in models.items()}
    keys = dict(identities)
    for role in roles:
        alike = defaultdict(list)
        for alias in filter(role.__contains__, models):
            alike[identities[alias]].append(alias)
        for identity, aliases in alike.items():
            if len(aliases) > 1:
                written = {a: _without_limits(entries[a]) for a in aliases}
                if len(set(written.values())) > 1:
                    keys |= {alias: digest(identity, written[alias]) for alias in aliases}
    return keys


def _without_limits(entry: Mapping[str, Any]) -> str:
    ignored = ModelSettings.TRANSPORT | {"provider", "function"}  # the last two may be functions
    return digest({name: repr(value) for name, value in entry.items() if name not in ignored})
