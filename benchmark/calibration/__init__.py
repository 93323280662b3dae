"""Measuring a judge against people's labels."""
