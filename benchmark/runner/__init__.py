"""Running what the memory lacks, within limits and a budget."""
