import importlib.util
import os
import uuid
import zlib
from pathlib import Path

import pytest
from hypothesis import settings
from standin import Standin
from workspace import Workspace

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def endpoint(request):
    # The address is part of every key, and so of every seed. A fixed one makes a test repeat.
    with Standin(20_000 + zlib.crc32(request.node.name.encode()) % 12_000) as standin:
        yield standin


@pytest.fixture
def work(tmp_path, endpoint, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Workspace(tmp_path, endpoint)


@pytest.fixture
def shop(monkeypatch):
    """The example application, loaded by its path, since other tests have modules named `app`."""
    monkeypatch.setenv("SHOP_PASSWORD", "demo-password")
    path = Path(__file__).parents[1] / "examples/shop/app.py"
    spec = importlib.util.spec_from_file_location("example_shop", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, work, monkeypatch):
    """Points the workspace at each kind of memory in turn, and gives its location."""
    if request.param == "sqlite":
        yield str(work.db)
        return
    if not (server := os.environ.get("BENCH_TEST_POSTGRES")):
        pytest.skip("set BENCH_TEST_POSTGRES to a server's URL, or use scripts/with-postgres")
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        monkeypatch.setenv("BENCH_DB", f"{server}/{name}")
        yield f"{server}/{name}"
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
