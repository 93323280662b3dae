"""Joining a Ray cluster, or starting a private instance."""

import logging
import os
import re
import site
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmark.core.errors import InputError
from benchmark.loading.user_code import project_paths
from benchmark.matrix.build import Matrix


@contextmanager
def private_instance() -> Iterator[dict[str, str]]:
    """The environment in which Ray stays on loopback and contacts nobody.

    Even with usage reporting off, a head node probes the cloud providers' metadata addresses,
    unless it finds a cluster file in its home folder. So it is given a home that has one.
    """
    with TemporaryDirectory(prefix="bench-ray-") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        yield {
            "HOME": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",  # or it reports that reporting is off
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this means loopback only
        }


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Ray reads its environment as it is imported, so no import of it may come before this."""
    with private_instance() as private:
        with _environment({} if address else private):
            import ray

            if ours := not ray.is_initialized():  # else the calling program has its own
                options: dict[str, Any] = {} if address else {"include_dashboard": False}
                if paths := project_paths():
                    options["runtime_env"] = {"py_modules": paths}
                try:
                    ray.init(address or "local", logging_level=logging.ERROR, **options)
                except (ConnectionError, RuntimeError, ValueError) as error:
                    raise InputError(
                        f"cannot use Ray at {address or 'this machine'}: {error}"
                    ) from None
        try:
            yield
        finally:
            if ours:
                ray.shutdown()


def variables_for_workers(matrix: Matrix, *, same_machine: bool) -> dict[str, str]:
    """The keys that the matrix names. They go as an argument, which Ray does not log."""
    names = {"HOME"} if same_machine else set()
    for alias, model in matrix.models.items():
        names.update(re.findall(r"\$\{(\w+)\}", repr(matrix.settings.models[alias])))
        names.add(getattr(model.settings, "key_variable", None) or "")
    return {name: os.environ[name] for name in names if name in os.environ}


@contextmanager
def _environment(changes: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            os.environ.pop(name, None)
        os.environ.update(before)
