"""The `bench` command. Each command imports what it uses when it runs, so that help is instant."""

from benchmark.cli import analyse, discover, inspect, publish, running  # noqa: F401
from benchmark.cli.base import main

__all__ = ["main"]
