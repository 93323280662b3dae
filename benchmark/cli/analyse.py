"""Commands that analyse stored results."""
