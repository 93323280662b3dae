"""The Python API, which `benchmark` exports. The command line calls nothing else."""
