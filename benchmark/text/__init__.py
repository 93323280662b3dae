"""Pure functions over models' text: escaping it, and finding JSON, refusals and leaks in it."""
