import pytest
from hypothesis import settings
from standin import Standin
from workspace import Workspace

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def endpoint():
    with Standin() as standin:
        yield standin


@pytest.fixture
def work(tmp_path, endpoint, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Workspace(tmp_path, endpoint)
