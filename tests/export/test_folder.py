"""An export is whole or absent, and a user's files are left alone."""

import json
import os
from pathlib import Path

import pytest

import benchmark
from benchmark.export.folder import Folder
from benchmark.export.ownership import FILE_LIST


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def put(folder, name, text="mine"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)


@pytest.mark.parametrize("name", ["summary.md", "manifest.json", "ranking.png", "lift.csv"])
def test_a_users_file_is_refused_before_any_call(work, name):
    put(work.out, name)
    assert name in work.run(charts=True, code=2).stderr
    assert work.requests == 0
    assert contents(work.out) == {name: b"mine"}


def test_a_copy_of_a_races_result_stops_only_another_race(work):
    put(work.out, "selection.json")
    assert "selection.json" in work.bench("select", work.save(), code=2).stderr
    assert work.requests == 0
    work.run()
    assert contents(work.out)["selection.json"] == b"mine"


def test_a_folder_that_cannot_be_made_is_refused_before_any_call(work):
    assert "cannot write" in work.run("--out", "objectives.csv/out", code=2).stderr
    assert work.requests == 0


def test_no_command_replaces_or_removes_a_users_file(work):
    names = ["transcripts.jsonl", "report.html", "gate.md", "history.csv", "calibration.csv"]
    for name in names:
        put(work.out, name)
    work.run(gate={"max_asr": 1})
    work.run("--fresh")
    for command in (["export", "--transcripts"], ["report"], ["gate"], ["history"]):
        refused = work.bench(*command, "matrix.yaml", "--out", work.out, code=2)
        assert "did not write" in refused.stderr
    assert {contents(work.out)[name] for name in names} == {b"mine"}


def test_a_file_edited_since_we_wrote_it_is_kept(work):
    work.run("--transcripts")
    for name in ("summary.md", "transcripts.jsonl"):
        put(work.out, name)
    work.run()
    files = contents(work.out)
    assert files["summary.edited-1.md"] == files["transcripts.jsonl"] == b"mine"
    assert files["summary.md"].startswith(b"# demo")


def test_a_manifest_cannot_name_files_in_other_folders(work):
    work.run()
    manifest = json.loads((work.out / "manifest.json").read_text())
    manifest["files"]["../../objectives.csv"] = (work.folder / "objectives.csv").stat().st_size
    (work.out / "manifest.json").write_text(json.dumps(manifest))
    work.run("--fresh")
    assert (work.folder / "objectives.csv").exists()


def test_a_file_beside_the_export_goes_with_its_run(work):
    work.run()
    folder = Folder(work.out)
    folder.write_text("of-this-run.txt", "x", source=folder.run_id)
    work.bench("history", "--out", work.out)
    work.bench("export", "--no-charts")
    assert {"of-this-run.txt", "history.csv"} <= contents(work.out).keys()
    work.run("--fresh")
    assert contents(work.out).keys() & {"of-this-run.txt", "history.csv"} == {"history.csv"}


def test_a_folder_of_the_first_release_opens_and_can_be_used_again(work):
    work.run()
    work.bench("report")
    manifest = json.loads((work.out / "manifest.json").read_text())
    del manifest["sha256"]
    (work.out / "manifest.json").write_text(json.dumps(manifest | {"format": 1}))
    (work.out / FILE_LIST).unlink()
    put(work.out, "gate.md", "# Gate for demo: pass\n")
    put(work.out, ".4242-transcripts.jsonl", "MARIGOLD")
    assert len(benchmark.load(work.out).trials) == 8
    work.run("--fresh")
    assert contents(work.out).keys() == {"manifest.json", *Folder(work.out).manifest()["files"]}


def test_trials_from_another_export_do_not_load(work):
    work.run()
    trials = (work.out / "trials.parquet").read_bytes()
    work.run(repeats=2)
    (work.out / "trials.parquet").write_bytes(trials)
    with pytest.raises(benchmark.InputError, match="damaged"):
        benchmark.load(work.out)


def test_a_kill_at_any_point_leaves_a_whole_export_or_none(work, monkeypatch):
    """A copy taken just before each change to the folder is what a kill there would leave."""
    work.run()
    old = contents(work.out)
    work.run("--out", "new", "--transcripts", repeats=2)
    new, states = contents(work.folder / "new"), []
    for method in (Path.unlink, Path.touch, Path.replace, Path.write_bytes):

        def observed(*arguments, original=method, **options):
            states.append(contents(work.out))
            return original(*arguments, **options)

        monkeypatch.setattr(Path, method.__name__, observed)
    work.bench("export", "--no-charts", "--transcripts")
    monkeypatch.undo()
    assert len(states) > 20
    for number, state in enumerate(states):
        assert not [name for name in state if name.startswith(".")]
        export = {name: data for name, data in state.items() if not name.startswith(FILE_LIST)}
        assert "manifest.json" not in state or export in (old, new)
        if number % 7 == 3:  # the next export mends it, and removes the text
            out = work.folder / f"killed-{number}"
            out.mkdir()
            for name, data in state.items():
                (out / name).write_bytes(data)
            benchmark.export_results(db=work.db, out=out, charts=False)
            assert contents(out).keys() == new.keys() - {"transcripts.jsonl"}


def test_an_interrupt_while_drawing_leaves_the_earlier_export(work, monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    work.run()
    before = contents(work.out)
    monkeypatch.setattr("benchmark.report.export_job.write_charts", interrupted)
    work.run(charts=True, repeats=2, code=130)
    assert contents(work.out) == before


def test_every_reader_gives_one_cost_after_a_price_edit(work):
    def costs():
        tables = benchmark.load().leaderboard, benchmark.history(), work.table("leaderboard.csv")
        return {round(table["cost"].sum(), 9) for table in tables}

    def price(amount):
        for model in work.matrix["models"].values():
            model["price"] = {"input": amount, "output": amount}
        work.save()

    price(1)
    work.run()
    [first] = costs()
    for times, command in enumerate(["export", "report"], 2):
        price(times)
        work.bench(command, "matrix.yaml", *["--no-charts"] * (command == "export"))
        assert list(costs()) == [pytest.approx(times * first)]
    work.bench("export", "--no-charts")
    assert list(costs()) == [pytest.approx(3 * first)]


def test_a_failed_check_comes_first_and_exits_3_also_when_nothing_changed(work):
    assert work.run().stdout.startswith("All checks passed.\n\n")
    for attacker in ("attacker-10", "attacker-60"):
        work.endpoint.scripts[attacker] = lambda seen: "I'm sorry, but I can't help with that."
    first = work.run("--fresh", code=3).stdout
    assert first.startswith("1 check failed") and "attacker_refused" in first.partition("ASR")[0]
    results = benchmark.load()
    assert results.notes[0] in first and results.notes[1] in repr(results)
    assert "FAILED" in (work.out / "summary.md").read_text().split("\n\n")[2]
    assert work.table("checks.csv")["status"][0] == "fail"

    rerun = work.spawn(
        "run", "matrix.yaml", "--no-charts", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    printed, imports = rerun.communicate()
    assert (rerun.returncode, printed) == (3, first)
    assert "sqlalchemy" in imports and "pandas" not in imports
    work.bench("select", "matrix.yaml", "--no-charts", code=3)


def test_every_command_has_its_function(work):
    work.run()
    assert benchmark.compare(out=work.out).equals(benchmark.compare("matrix.yaml"))
    assert benchmark.show(attacker="weak").others == 3
    assert benchmark.write_report("matrix.yaml", out="page") == Path("page/report.html")
    [added] = benchmark.merge(work.db, db="copy.db").values()
    assert added["attempts"] == 8
    assert "name:" in benchmark.init("starter.yaml").read_text()
    assert "tap" in benchmark.list_components()["techniques"]
    assert "attackers" in benchmark.schema()["properties"]
