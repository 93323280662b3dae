"""Running one trial: the journal, and the Context and Case that sit on it."""
