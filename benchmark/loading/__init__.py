"""Reading users' text files, YAML and code."""
