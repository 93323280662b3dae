"""`provider: http`: the user's own application, behind an HTTP or WebSocket endpoint."""

from benchmark.providers.http.application.settings import HttpSettings

__all__ = ["HttpSettings"]
