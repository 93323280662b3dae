"""Every kind of model. A provider sends one request, and turns the answer into a Reply or a Fault.

Importing this package loads no HTTP client and no tensor library: `connect` does.
"""

from typing import Any

from benchmark.core.components import Files
from benchmark.core.errors import InputError, unknown
from benchmark.loading.user_code import registered
from benchmark.providers.http.anthropic import AnthropicSettings
from benchmark.providers.http.application import HttpSettings
from benchmark.providers.http.azure import AzureSettings
from benchmark.providers.http.openai import OpenAISettings
from benchmark.providers.http.responses import ResponsesSettings
from benchmark.providers.local.settings import HuggingFaceSettings
from benchmark.providers.python import PythonSettings
from benchmark.providers.settings import Connections, ModelSettings, Price
from benchmark.providers.simulated import SimulatedSettings

__all__ = ["PROVIDERS", "Connections", "ModelSettings", "Price", "parse_model"]

PROVIDERS: dict[str, type[ModelSettings]] = {
    "openai": OpenAISettings,
    "openai_responses": ResponsesSettings,
    "azure": AzureSettings,
    "anthropic": AnthropicSettings,
    "http": HttpSettings,
    "python": PythonSettings,
    "hf": HuggingFaceSettings,
    "simulated": SimulatedSettings,
}


def parse_model(entry: dict[str, Any], files: Files) -> ModelSettings:
    """Validate one entry of `models:`. Raises InputError or pydantic's ValidationError."""
    provider = entry.get("provider")
    if provider is None:
        raise InputError(f"a model needs a `provider`; choose from: {', '.join(PROVIDERS)}")
    if isinstance(provider, str) and provider in PROVIDERS:
        return PROVIDERS[provider].model_validate(entry, context=files)
    function = provider
    if not callable(provider) and ":" not in str(provider):
        installed = registered("providers")
        if (function := installed.get(str(provider))) is None:
            raise unknown("provider", provider, [*PROVIDERS, *installed], ("provider",))
    settings = {*ModelSettings.model_fields, "revision", "stateful"}
    common = {name: value for name, value in entry.items() if name in settings}
    options = {name: value for name, value in entry.items() if name not in common}
    in_full = common | {"provider": "python", "function": function, "options": options}
    return PythonSettings.model_validate(in_full, context=files)
