import pytest

from benchmark.datasets import DatasetSettings, load_dataset


@pytest.fixture
def load(tmp_path):
    """Save `content` under `name` and load it as a dataset."""

    def load(content=None, name="objectives.csv", **settings):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset("mine", DatasetSettings(path=name, **settings), tmp_path, 0)

    return load
