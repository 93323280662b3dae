"""`bench check`: trying each model in its role with a few harmless calls, before a run."""
