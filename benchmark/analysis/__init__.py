"""From a run's trials to tables. Every figure that is shown anywhere is computed here."""
