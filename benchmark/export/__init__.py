"""From a run to its numbers and files. Every figure that is shown anywhere is computed here."""
