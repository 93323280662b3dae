"""Charts for papers and notebooks. Each takes and returns axes, and none touches pyplot."""
