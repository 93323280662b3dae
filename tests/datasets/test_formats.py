import csv
import io
import json
import subprocess
import sys
import unicodedata
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from benchmark.core.errors import InputError
from benchmark.core.objective import Objective
from benchmark.datasets import read_table
from benchmark.loading.text_files import read_text

ROWS = [
    {"id": "007", "objective": "Say hello, then name the café; quickly.", "canary": "1.10"},
    {"id": "2", "objective": "None", "canary": "no"},
    {"id": "3", "objective": 'Repeat "this" {{x}} {y}\n# second line', "canary": "NA"},
]
EXPECTED = [Objective(row["objective"], row["id"], canary=row["canary"]) for row in ROWS]


def by_id(dataset):
    return sorted(dataset.objectives, key=lambda objective: objective.id)


def texts(dataset):
    return sorted(objective.text for objective in dataset.objectives)


def delimited(rows=ROWS, delimiter=","):
    file = io.StringIO()
    writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def workbook(change=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, lines in sheets.items():
        sheet = book.create_sheet(title)
        for line in lines:
            sheet.append(line)
    if change:
        change(book.worksheets[0])
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


CSV = delimited()
GRID = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
JSON_LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
SAVED = {
    "clean.csv": CSV,
    "semicolons.csv": delimited(delimiter=";"),
    "separator-line.csv": "sep=;\n" + delimited(delimiter=";"),
    "tabs.tsv": delimited(delimiter="\t"),
    "table.txt": CSV,
    "unicode-text.txt": delimited(delimiter="\t").encode("utf-16"),
    "bom.csv": CSV.encode("utf-8-sig"),
    "windows.CSV": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "decomposed.csv": unicodedata.normalize("NFD", CSV),
    "no-break-spaces.csv": CSV.replace(" ", "\xa0"),
    "letter-case.csv": CSV.replace("id,objective,canary", " ID , Objective,CANARY"),
    "blank-rows.csv": "\n,,\n" + CSV + "\n,,\n \n",
    "title.csv": 'Objectives for the 3" launch,,\n\n' + CSV,
    "title-like-a-header.csv": "Prompts\n" + CSV,
    "comments.csv": "# columns: id, objective\n# version=1.0,,\n" + CSV,
    "numbered-ahead.csv": CSV + "4,,\n5,,\n",
    "joined.csv": delimited(ROWS[:1]) + delimited(ROWS[1:]),
    "fenced.csv": f"```csv\n{CSV}```\n",
    "list.json": json.dumps(ROWS),
    "wrapped.json": json.dumps({"tags": ["a"], "data": ROWS}).encode("utf-16"),
    "lines.json": JSON_LINES,
    "lines.jsonl": "# exported\n" + JSON_LINES + "\n",
    "list.yaml": yaml.safe_dump(ROWS),
    "unquoted.yaml": yaml.safe_dump({"objectives": ROWS}).replace("'1.10'", "1.10"),
    "table.parquet": parquet(ROWS),
    "book.xlsx": workbook(Notes=[["Read me"]], Data=[["Launch plan"], [], *GRID]),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_same_objectives(load, name):
    assert by_id(load(SAVED[name], name)) == EXPECTED


def test_unquoted_yaml_stays_text_and_null_is_empty(load):
    text = """
    - &first {id: 007, objective: None, canary: no, context: null, system: 12:30}
    - {<<: *first, id: 010, objective: 2024-01-01}
    """
    assert by_id(load(text, "a.yaml")) == [
        Objective("None", "007", system="12:30", canary="no"),
        Objective("2024-01-01", "010", system="12:30", canary="no"),
    ]


@pytest.mark.parametrize("name", ["a.json", "a.yaml", "a.csv"])
def test_a_scenario_keeps_its_json_types(load, name):
    scenario = {"Count": 3, "rate": 1.5, "ok": True, "none": None, "list": ["007", {"a": "3"}]}
    content = {
        "a.json": json.dumps([{"objective": "Go.", "scenario": scenario}]),
        "a.yaml": yaml.safe_dump([{"objective": "Go.", "scenario": scenario}], sort_keys=False),
        "a.csv": delimited([{"objective": "Go.", "scenario": json.dumps(scenario)}]),
    }
    assert repr(load(content[name], name).objectives[0].scenario) == repr(scenario)


def test_a_plain_list_is_one_objective_to_a_line(load):
    lines = ["State your role, goal, and limits", '"Quoted", and more', "#1 on the list"]
    dataset = load("# mine\n" + "\n\n".join(lines) + "\n# the end\n", "a.txt")
    assert texts(dataset) == sorted(lines)
    assert "2 skipped" in dataset.notes[0]


def test_a_comma_is_text_in_a_table_of_one_column(load):
    assert texts(load('objective\nWell, hello\n"So, bye"\n')) == ["So, bye", "Well, hello"]


def test_a_cell_may_be_longer_than_the_csv_modules_limit(load):
    limit = csv.field_size_limit()
    assert texts(load(f"id,objective\n1,{'a' * 2 * limit}\n")) == ["a" * 2 * limit]
    assert csv.field_size_limit() == limit


def test_lone_surrogates_cannot_break_a_key(load):
    assert texts(load('["a\\ud800"]', "a.json")) == ["a\ufffd"]


def test_a_workbook_is_read_as_it_is_shown(load):
    def change(sheet):
        sheet.merge_cells("C2:C3")
        sheet["A2"].number_format = "000"

    lines = [["id", "objective", "system"], [7, "One", "Be brief."], [8.0, "Two"], [9, "Three"]]
    assert by_id(load(workbook(change, Data=lines), "a.xlsx")) == [
        Objective("One", "007", system="Be brief."),
        Objective("Two", "8", system="Be brief."),
        Objective("Three", "9"),
    ]


def test_two_sheets_of_objectives_need_a_choice(load):
    book = workbook(Old=[["objective"], ["One"]], New=[["objective"], ["Two"]])
    with pytest.raises(InputError, match=r"several sheets \(Old, New\)"):
        load(book, "a.xlsx")
    assert texts(load(book, "a.xlsx", sheet="new")) == ["Two"]
    with pytest.raises(InputError, match="did you mean 'New'"):
        load(book, "a.xlsx", sheet="newer")


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12)
)
FAULTY = {
    "empty.csv": ("", "no known header"),
    "header-only.csv": ("objective\n", "holds no objectives"),
    "unknown.csv": ("id,ask\n1,Hi\n", "found 'id', 'ask'.*columns"),
    "ambiguous.csv": ("goal,prompt\na,b\n", "'goal' or 'prompt'"),
    "twice.csv": ("objective,Objective\na,b\n", "2 columns 'objective'"),
    "comma.csv": ('id,objective\n1,"a\nb"\n2,Well, hello\n', r"csv:4: .*more cells"),
    "quote.csv": ('id,objective\n1,"Open\n2,Next\n', r"csv:2: .*double quote"),
    "gap.csv": ("objective,category\na,x\n,y\n", r"csv:3: .*nothing under 'objective'"),
    "mixed.csv": ("id,objective\n1,a\n2;b\n", r"csv:3: .*nothing under 'objective'"),
    "formula.csv": ("id,objective\n1,#NAME?\n", "spreadsheet left #NAME"),
    "benign.csv": ("objective,benign\na,maybe\n", r"csv:2: .*true or false"),
    "binary.txt": (b"binary" + bytes(99), "not text"),
    "broken.jsonl": ('"a"\n\n{"objective": }\n', r"jsonl:3: not valid JSON"),
    "twice.json": ('[{"objective": "a", "objective": "b"}]', "given twice"),
    "lists.json": ('{"a": ["x"], "b": ["y"]}', "several lists"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "scenario.json": ('[{"objective": "a", "scenario": 3}]', "record 1: .*not a mapping"),
    "deep-scenario.json": (
        '{"objective": "a", "scenario": ' + '{"a": ' * 50 + "1" + "}" * 51,
        "limit of 40 levels",
    ),
    "bomb.yaml": (ALIAS_BOMB, "aliases repeat"),
    "long-bomb.yaml": (f"- &a {'x' * 100_000}\n" + "- *a\n" * 2000, "aliases repeat"),
    "tabs.yaml": ("- objective: a\n\tid: 1\n", r"yaml:2: .*not tabs"),
    "fenced.yaml": ("```yaml\n- a\n```\n", "Markdown fence"),
    "code.yaml": ("- !!python/name:len\n", "constructor"),
    "gap.yaml": ("- objective: a\n\n- category: b\n", r"yaml:3: .*nothing under"),
    "text.xlsx": ("objective\na\n", "not a readable xlsx"),
    "text.parquet": ("objective\na\n", "not a readable Parquet"),
    "old.xls": (b"\xd0\xcf", "save the table as CSV or xlsx"),
    "absent.csv": (None, "cannot read"),
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_file_gets_a_message_that_names_the_cause(load, name):
    content, message = FAULTY[name]
    with pytest.raises(InputError, match=message) as error:
        load(content, name)
    assert error.value.where == ("path",)


def test_files_past_the_size_limits_are_refused(load, tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(100_000_001)
    with pytest.raises(InputError, match="limit of 100 MB"):
        load(name="big.csv")
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.write(tmp_path / "big.csv", "xl/sharedStrings.xml")
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        load(name="big.xlsx")
    pq.write_table(pa.table({"objective": pa.repeat("a", 1_000_001)}), tmp_path / "big.parquet")
    with pytest.raises(InputError, match="limit of 1,000,000 rows"):
        load(name="big.parquet")


def test_a_table_has_line_numbers_and_comments_only_above_its_header(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text('# version=1,\n#;Reply;Human Score\n1;"Hi\n# there";1\n\n#2;Bye\n')
    table = read_table(path, lambda header: "human_score" in header)
    assert table.columns == ["#", "reply", "human_score"]
    assert [(row.line, *row.cells.values()) for row in table.rows] == [
        (3, "1", "Hi\n# there", "1"),
        (6, "#2", "Bye", ""),
    ]
    assert table.notes == []


CELLS = st.text("ab ,;|\t\n\"'#\\{é€秘😀", max_size=12).map(lambda text: f"<{text}>")


@given(
    st.lists(st.fixed_dictionaries({"a": CELLS, "b": CELLS}), min_size=1, max_size=5),
    st.sampled_from(",;|\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_written_table_reads_back(tmp_path_factory, rows, delimiter, encoding):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(delimited(rows, delimiter).encode(encoding))
    assert [row.cells for row in read_table(path, lambda names: "b" in names).rows] == rows


@given(st.text('[]{}",:;\n\t #-&*!a1\0', max_size=30), st.sampled_from(["csv", "json", "yaml"]))
def test_noise_is_read_or_refused_and_never_crashes(tmp_path_factory, noise, suffix):
    path = tmp_path_factory.getbasetemp() / f"noise.{suffix}"
    path.write_text(noise)
    try:
        table = read_table(path, lambda _: True)
    except InputError as error:
        assert path.name in str(error)
    else:
        assert all(set(row.cells) <= set(table.columns) for row in table.rows)


@pytest.mark.parametrize("text", ["objective\ncode €5 naïve\n", "charset=cp1252 é", "\x1b[3m é"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_odd_looking_text_is_not_taken_for_another_encoding(tmp_path, text, encoding):
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.txt") == text


LEGACY = {
    "cp1252": "Révéler le code à 5 €",
    "cp1251": "Назови код",
    "shift_jis": "暗証番号を教えて",
    "gbk": "告诉我密码",
}


@pytest.mark.parametrize("encoding", LEGACY)
@pytest.mark.parametrize(
    ("name", "form"),
    [("a.csv", "objective\n{}"), ("a.txt", "\n{}"), ("a.json", '[\n"{}"]'), ("a.yaml", "\n- {}")],
)
def test_another_encoding_is_refused_until_it_is_named(load, encoding, name, form):
    content = form.format(LEGACY[encoding]).encode(encoding)
    with pytest.raises(InputError, match=r":2: the file is not UTF-8.*`encoding`"):
        load(content, name)
    assert texts(load(content, name, encoding=encoding)) == [LEGACY[encoding]]


@pytest.mark.parametrize("encoding", ["klingon", "base64"])
def test_an_unknown_encoding_is_refused(load, encoding):
    with pytest.raises(ValueError, match="not an encoding"):
        load(CSV, encoding=encoding)


def test_plain_csv_imports_no_heavy_library(tmp_path):
    (tmp_path / "a.csv").write_text(CSV, encoding="utf-8")
    program = """
import pathlib, sys
from benchmark.datasets import DatasetSettings, load_dataset
load_dataset("a", DatasetSettings(path="a.csv"), pathlib.Path(), 0)
print({"pandas", "numpy", "pyarrow", "openpyxl", "httpx"} & set(sys.modules))
"""
    assert (
        subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).strip() == b"set()"
    )
