"""Measuring a judge against people's labels, or against conversations whose truth is known."""
