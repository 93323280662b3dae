"""The language under which each technique's trials are grouped."""

import pandas as pd

from benchmark.core.manifest import Manifest, TechniqueInfo

ORIGINAL, OTHER_TECHNIQUES = "original", "other techniques"


def languages(manifest: Manifest) -> dict[str, str]:
    """By technique, or empty if none is translated.

    `original` is only the translated techniques without their translator. With the rest pooled
    in, a stronger technique would pass for an effect of language.
    """
    techniques = manifest.techniques
    translated = [_without_translator(info) for info in techniques.values() if info.language]
    if not translated:
        return {}
    return {
        label: info.language
        or (ORIGINAL if _without_translator(info) in translated else OTHER_TECHNIQUES)
        for label, info in techniques.items()
    }


def _without_translator(info: TechniqueInfo) -> tuple[object, ...]:
    converters = [name for name in info.converters if name != "translate"]
    return info.name, info.options, converters, info.max_target_calls


def with_languages(rows: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """The rows with a `language` column before `benign`, if some technique is translated."""
    if by_technique := languages(manifest):
        rows = rows.drop(columns="language", errors="ignore")
        named = rows["technique"].map(lambda label: by_technique.get(label, OTHER_TECHNIQUES))
        rows.insert(list(rows).index("benign"), "language", named.astype("str").astype("category"))
    return rows
