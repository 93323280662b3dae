"""The fixed phrases that frame what attackers are asked."""

import tomllib
from importlib import resources

WORDING: dict[str, str] = tomllib.loads(
    resources.files(__package__).joinpath("prompts/wording.toml").read_text("utf-8")
)
