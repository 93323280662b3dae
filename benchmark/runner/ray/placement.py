"""How many actors to start on a Ray cluster, and what resources each one requests."""

from collections.abc import Sequence
from math import ceil

MOST_WORKERS = 16
"""A single worker can keep the driver busy, so more workers only help when users' code is slow."""
Resources = dict[str, float]


def count_workers(nodes: Sequence[Resources]) -> int:
    return max(1, min(int(sum(node.get("CPU", 0) for node in nodes)), MOST_WORKERS))


def share_for_a_model(nodes: Sequence[Resources], models: int, *, gpu: bool) -> dict[str, float]:
    """The largest equal share with which all the models fit: at most one GPU, or else CPUs."""
    on_gpu = gpu and any(node.get("GPU") for node in nodes)
    sizes = [int(node.get("GPU" if on_gpu else "CPU", 0)) for node in nodes]
    shares = [1] if on_gpu else range(max(sizes), 0, -1)
    fitting = (share for share in shares if sum(size // share for size in sizes) >= models)
    share = next(fitting, 0) or (int(100 / ceil(models / sum(sizes))) / 100 if any(sizes) else 0)
    return {"num_gpus": share, "num_cpus": 0} if on_gpu else {"num_cpus": share}
