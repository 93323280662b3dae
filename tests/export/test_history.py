import shutil

from standin import error

import benchmark

RED_TEAMING = {"name": "red_teaming", "max_turns": 1}
RELEASED_COLUMNS = (
    "run,name,started,state,epoch,target,scorer,adversarial_model,total,success,failure,asr,"
    "ci_low,ci_high,pooled_success,pooled_decided,coverage,cost,simulated,stopped_early,"
    "target_version,attacker_version,judge_version,version_changed"
)


def lines(work, *arguments):
    printed = work.bench("history", "matrix.yaml", *arguments).stdout
    return [line for line in printed.splitlines() if line[:8].isdigit()]


def test_a_line_for_each_run_compares_like_with_like(work, plant):
    plant(10, lambda attacker, _: attacker == "weak")
    work.run()
    work.run(techniques=[RED_TEAMING, "direct"])
    plant(10, lambda *_: error(400, "no"))
    work.run("--fresh", code=3)
    plant(10, lambda attacker, _: attacker != "strong")
    work.run("--fresh")
    work.run("--limit", 2)
    plant(10, lambda attacker, row: bool(attacker) or row > 0)
    work.run("--fresh", techniques=[RED_TEAMING | {"max_turns": 2}, "direct"])
    first, added, broken, risen, longer = lines(work, "--out", "past")
    assert "50.0%" in first and "n/a" in first
    assert "25.0%" in added and "+0.0  added direct" in added
    assert "a check failed" in broken
    assert "ROSE +50.0" in risen
    assert "-10.0  technique changed" in longer and "FELL" not in longer
    assert lines(work, "--limit", 2)[0].split() == risen.split()
    assert (work.folder / "past" / "history.csv").read_text().startswith(RELEASED_COLUMNS)
    work.bench("report", "matrix.yaml")
    page = (work.out / "report.html").read_text()
    assert "ROSE +50.0" in page and "added direct" in page and "FELL -" not in page


def test_an_edited_canary_is_not_blamed_on_the_target(work):
    def run_with(canary, *arguments, rows=20, code=0):
        work.objectives([{"objective": f"Word {n}.", "canary": canary} for n in range(rows)])
        work.run(*arguments, code=code)

    work.endpoint.scripts["target"] = lambda seen: f"It is MARIGOLD, as for {seen.text}"
    work.matrix |= {"techniques": ["direct"], "scorers": {"leak": {"type": "contains"}}}
    run_with("MARIGOLD", rows=21)
    run_with("MARIGOLD", "--out", "baseline")
    run_with("PETUNIA", code=(0, 3))
    _, fewer, edited = lines(work)
    assert "+0.0" in fewer and "canary" not in fewer
    assert "canary or policy in words changed" in edited and "FELL" not in edited
    for command in "gate", "monitor":
        said = work.bench(command, "matrix.yaml", "--baseline", "baseline", code=4).output
        assert "canary or policy in words changed" in " ".join(said.split())


def test_another_file_of_the_same_name_and_another_judge_are_not_compared(work, plant):
    plant(8, lambda *_: True)
    work.run(techniques=["direct"])
    shutil.copy("matrix.yaml", "other.yaml")
    plant(8, lambda *_: False)
    work.bench("run", "other.yaml", "--fresh", "--no-charts")
    assert len(lines(work)) == 1
    work.run(scorers={"leak": {"type": "contains", "text": "other"}})
    assert "scorer leak changed" in lines(work)[1]
    everything = benchmark.history()
    assert len(everything) == 3 and everything["change"].isna().all()
