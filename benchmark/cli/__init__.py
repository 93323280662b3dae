"""The `bench` command. Each command imports what it uses when it runs, so that help is instant."""

import gc
import signal

from benchmark.cli import (
    calibration,
    checking,
    comparing,
    discover,
    exporting,
    gating,
    generating,
    importing,
    inspect,
    pruning,
    regression,
    running,
)
from benchmark.cli.base import main

__all__ = ["main", "program"]


def program() -> None:
    """The command in a process of its own, with the settings that a library must not make."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how CI jobs are told to stop
    gc.set_threshold(50_000)  # at the default, the collector rescans every waiting trial too often
    try:
        main()
    finally:
        gc.freeze()  # or it walks all that the libraries made, only to exit
