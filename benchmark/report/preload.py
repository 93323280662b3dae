"""A second process that loads pandas and matplotlib while a run is still calling models.

They take over a second to import, which is much of a short run's time. As a program, this module
imports them, reads one ExportJob from standard input, and writes it.
"""

import gc
import os
import pickle
import sys
from contextlib import suppress
from importlib import import_module
from subprocess import DEVNULL, PIPE, Popen

from benchmark.report.export_job import ExportJob


class PreloadedExporter:
    def __init__(self, charts: bool) -> None:
        self._modules = ["benchmark.export.files", "benchmark.report.results"]
        self._modules += ["benchmark.report.charts.rates"] * charts
        self._process: Popen[bytes] | None = None

    def start(self) -> None:
        if "pandas" not in sys.modules:
            command = [sys.executable, "-P", "-m", __name__, *self._modules]
            with suppress(OSError):
                self._process = Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL)

    def write(self, job: ExportJob) -> None:
        """Have the process write the export, if it was started. The caller checks the result."""
        if self._process:
            self._process.communicate(pickle.dumps(job))

    def close(self) -> None:
        if self._process and self._process.poll() is None:
            self._process.kill()
            self._process.communicate()


if __name__ == "__main__":
    gc.set_threshold(50_000)
    for module in sys.argv[1:]:
        import_module(module)
    pickle.load(sys.stdin.buffer).write()
    os._exit(0)  # the files are closed, and tearing down the libraries would keep the user waiting
