"""Where results go unless the user says otherwise."""

DEFAULT_DB = "results/memory.db"


def default_out(name: str) -> str:
    return f"results/{name}"
