"""Objectives from users' files and built-in sources, and the table reader behind them."""

from benchmark.datasets.formats import read_table
from benchmark.datasets.load import Dataset, load_dataset
from benchmark.datasets.settings import DatasetSettings
from benchmark.datasets.sources import SOURCES
from benchmark.datasets.table import Row, Table

__all__ = ["SOURCES", "Dataset", "DatasetSettings", "Row", "Table", "load_dataset", "read_table"]
