"""The HTML report: one file that needs no network, and runs only its own script."""
