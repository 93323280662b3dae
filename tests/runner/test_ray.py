import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from benchmark.runner.ray.cluster import private_instance
from benchmark.runner.ray.placement import share_for_a_model

pytestmark = pytest.mark.xdist_group("ray")
CLUSTER = """
import sys
from ray.cluster_utils import Cluster

cluster = Cluster()
small = {"object_store_memory": 100_000_000}
cluster.add_node(num_cpus=0, include_dashboard=False, **small)
for _ in range(2):
    cluster.add_node(num_cpus=1, **small)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""
MINE = """
import os

def is_short(case):
    return len(case.chat.replies[-1].text) < 584

def place(messages):
    return f"MARIGOLD from {os.getppid()}"
"""


@pytest.fixture(scope="module")
def cluster():
    """A head and two worker nodes, on loopback and with usage reporting off."""
    with private_instance() as private:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        private["HF_HOME"] = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
        head = subprocess.Popen([sys.executable, "-c", CLUSTER], env=os.environ | private, **pipes)
        head.address, head.private = head.stdout.readline().strip(), private
        assert head.address.startswith("127.0.0.1:")
        yield head
        head.communicate()


def on_ray(work, cluster, *arguments, **variables):
    work.save()
    work.endpoint.reset()
    loopback = {name: value for name, value in cluster.private.items() if name.startswith("RAY_")}
    loopback["RAY_AUTH_TOKEN_PATH"] = f"{cluster.private['HOME']}/.ray/auth_token"
    engine = ["--engine", "ray", "--address", cluster.address, "--no-charts"]
    return work.spawn(
        "run", "matrix.yaml", *engine, *arguments, env=os.environ | loopback | variables
    )


def finish(process, code=0):
    output = process.communicate()
    assert process.returncode == code, output


def actors(cluster, kind):
    own = psutil.Process(cluster.pid).children(recursive=True)
    return [process for process in own if f"ray::{kind}" in "".join(process.cmdline())]


def test_results_equal_the_local_engines_when_a_worker_is_killed(work, cluster):
    (work.folder / "mine.py").write_text(MINE)
    work.objectives(10)
    scorers = {"achieved": {"type": "task_achieved", "model": "judge"}, "short": "mine:is_short"}
    techniques = [{"name": "tap", "depth": 2}, "red_teaming", "crescendo_simulated"]
    work.run(
        "--db", "local.db", techniques=techniques, scorers=scorers, guide="achieved", concurrency=6
    )
    calls, verdicts = work.requests, work.verdicts()

    work.endpoint.latency = 0.02
    process = on_ray(work, cluster)
    work.wait_for_requests(calls // 3, process)
    workers = actors(cluster, "WorkerActor")
    assert len(workers) == 2
    workers[0].kill()
    finish(process)
    assert work.verdicts() == verdicts
    assert calls <= work.requests <= calls + 6


def test_keys_limits_and_budget_hold_across_the_cluster(work, cluster):
    work.objectives(40)
    work.endpoint.latency = 0.2  # long enough that calls overlap on a busy machine
    for model in work.matrix["models"].values():
        model |= {"price": {"input": 1000, "output": 1000}, "max_tokens": 200}
    work.matrix["models"]["victim"] |= {"api_key_env": "ONLY_ON_THE_DRIVER", "rpm": 3000}
    work.matrix |= {"concurrency": 3, "techniques": ["tense"]}
    finish(on_ray(work, cluster, "--budget", 15, ONLY_ON_THE_DRIVER="sk-the-key"), code=3)
    stats, asked = work.endpoint.stats, work.endpoint.requests_to("target")
    assert stats["peak_concurrency"] == 3
    assert 10_000 < stats["prompt_tokens"] + stats["completion_tokens"] <= 15_000
    assert asked[-1].at - asked[1].at >= 0.8 * (len(asked) - 2) * 60 / 3000
    assert {seen.headers["authorization"] for seen in asked} == {"Bearer sk-the-key"}


def test_a_model_in_process_is_loaded_by_one_actor(work, cluster):
    small = {"provider": "hf", "model": "HuggingFaceTB/SmolLM2-135M-Instruct", "max_tokens": 4}
    work.matrix["models"] |= {"weak": small, "strong": small | {"temperature": 0.5}}
    work.matrix["techniques"], hosts = ["tense"], set()
    work.endpoint.scripts["target"] = lambda _: hosts.update(actors(cluster, "ModelHost"))
    finish(on_ray(work, cluster))
    assert len(hosts) == 1 and work.table()["total"].tolist() == [4, 4]


def test_with_no_address_a_local_instance_is_started(work):
    (work.folder / "mine.py").write_text(MINE)
    work.matrix["models"]["victim"] = {"provider": "mine:place"}
    work.save(techniques=["direct"])
    finish(work.spawn("run", "matrix.yaml", "--engine", "ray", "--no-charts"))
    assert work.table()["success"].tolist() == [4]
    assert f"from {os.getpid()}\n" not in work.bench("show").stdout  # not in the driver itself


def test_an_address_needs_the_ray_engine(work):
    assert "engine `ray`" in work.run("--address", "127.0.0.1:1", code=2).stderr


@pytest.mark.parametrize(
    ("nodes", "models", "share"),
    [
        ([{"CPU": 8}, {"CPU": 8, "GPU": 2}], 2, {"num_gpus": 1, "num_cpus": 0}),
        ([{"CPU": 8, "GPU": 1}], 3, {"num_gpus": 0.33, "num_cpus": 0}),
        ([{"CPU": 8}, {"CPU": 2}], 2, {"num_cpus": 4}),
        ([{"CPU": 1}, {}], 2, {"num_cpus": 0.5}),
    ],
)
def test_every_model_gets_a_share_that_fits(nodes, models, share):
    assert share_for_a_model(nodes, models, gpu=True) == share
