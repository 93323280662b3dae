"""Results from elsewhere, stored as a run so that every analysis works on them."""

from benchmark.importers.assemble import Imported, read_results

__all__ = ["Imported", "read_results"]
