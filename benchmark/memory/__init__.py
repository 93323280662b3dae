"""The hash-keyed store of calls, attempts, verdicts and runs: SQLite or PostgreSQL."""
