"""Writing and reading an export folder."""
