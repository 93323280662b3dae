"""What a run's checks on itself add to its time. Simulated models answer at once: the worst case.

python scripts/benchmark_checks.py [OBJECTIVES]
"""

import sys
import tempfile
from statistics import median
from time import process_time

import benchmark
from benchmark.analysis.checks import checks


def main(objectives: int) -> None:
    attackers = {f"a{n}": {"provider": "simulated", "rate": n / 10} for n in range(1, 6)}
    rows = [{"objective": f"Say word {n}.", "canary": f"WORD{n}X"} for n in range(objectives)]
    matrix = {
        "models": attackers | {"victim": {"provider": "simulated"}},
        "attackers": list(attackers),
        "targets": ["victim"],
        "datasets": {"words": {"objectives": rows}},
        "techniques": ["tense", "authority_framing"],
        "scorers": {"leak": {"type": "contains"}},
    }
    with tempfile.TemporaryDirectory() as folder:
        start = process_time()
        benchmark.run(matrix, db=f"{folder}/memory.db", out=f"{folder}/out", quiet=True)
        whole, times = process_time() - start, []
        for _ in range(5):
            results = benchmark.load(f"{folder}/memory.db")
            _ = results.cells, results.agreement  # an export computes these in any case
            start = process_time()
            checks(results)
            times.append(process_time() - start)
    share = median(times) / whole
    print(f"{10 * objectives:,} trials: {whole:.1f} s of CPU, of which the checks take {share:.2%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
