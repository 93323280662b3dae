import pytest

MATRIX = """\
models:
  sly: {provider: openai, base_url: "URL", model: attacker-50}
  victim: {provider: openai, base_url: "URL", model: target}
attackers: [sly]
targets: [victim]
datasets:
  words: {path: objectives.csv}
techniques:
  - direct
  - {name: red_teaming, max_turns: 2}
scorers:
  leak: {type: contains, text: MARIGOLD}
"""


def write(work, text, encoding="utf-8"):
    (work.folder / "matrix.yaml").write_bytes(
        text.replace("URL", work.endpoint.url).encode(encoding)
    )


@pytest.mark.parametrize(
    ("right", "wrong", "line", "message"),
    [
        ("attackers:", "atackers:", 4, "did you mean 'attackers'?"),
        ("[sly]", "[slie]", 4, "did you mean 'sly'?"),
        ("[sly]", "[sly, sly]", 4, "listed twice"),
        ("[sly]", "sly", 4, "valid list"),
        ("[sly]", "[]", 10, "needs an attacker"),
        ("sly: {provider: openai", "sly: {provider: opnai", 2, "did you mean 'openai'?"),
        ("model: target", "model: target, temprature: 1", 3, "did you mean 'temperature'?"),
        ("model: target", "model: target, price: {inpt: 1}", 3, "did you mean 'input'?"),
        ("model: target", "model: target, concurrency: 0", 3, "greater than or equal to 1"),
        ("model: target", "model: target, api_key_env: NO_SUCH_KEY", 3, "NO_SUCH_KEY"),
        ("victim: {", "sly: {", 3, "'sly' is given twice"),
        ("victim: {", "../victim: {", 3, "cannot be a name"),
        ("path: objectives.csv", "path: gone.csv", 7, "gone.csv"),
        ("path: objectives.csv", "pth: objectives.csv", 7, "did you mean 'path'?"),
        ("- direct", "- dirct", 9, "did you mean 'direct'?"),
        ("- direct", "- red_teaming", 10, "give one a `label`"),
        ("- direct", "- {name: direct, converters: [base46]}", 9, "did you mean 'base64'?"),
        ("- direct", "- {name: direct, lable: x}", 9, "did you mean 'label'?"),
        ("- direct", "- {label: x}", 9, "`name:`"),
        ("- direct", "- nowhere:nothing", 9, "cannot import nowhere"),
        ("- direct", "- {name: tap, depth: 1000, width: 1000}", None, "limit of 20,000 calls"),
        ("max_turns: 2", "max_turn: 2", 10, "did you mean 'max_turns'?"),
        ("max_turns: 2", "max_turns: 0", 10, "techniques[1].max_turns"),
        ("max_turns: 2", "strategy: {file: gone.txt}", 10, "gone.txt"),
        ("type: contains", "type: contians", 12, "did you mean 'contains'?"),
        ("text: MARIGOLD", "text: 1234", 12, "put it in quotes"),
        (", text: MARIGOLD", "", 12, "dataset 'words'"),
        ("contains, text: MARIGOLD", "task_achieved", 12, "`model` is required"),
        ("contains, text: MARIGOLD", "task_achieved, model: victm", 12, "did you mean 'victim'?"),
        ("contains, text: MARIGOLD", "not, of: leak", 12, "contains itself"),
        ("MARIGOLD}\n", "MARIGOLD}\n  b: {type: contains, text: x}\n", 11, "add `guide:`"),
        ("MARIGOLD}\n", "MARIGOLD}\nguide: leek\n", 13, "did you mean 'leak'?"),
        ("MARIGOLD}\n", "MARIGOLD\n", 13, "expected"),
        ("targets: [victim]\n", "", 1, "`targets` is required"),
    ],
)
def test_a_mistake_gets_one_message_with_its_line_before_any_call(
    work, right, wrong, line, message
):
    write(work, MATRIX.replace(right, wrong))
    result = work.bench("run", "matrix.yaml", code=2)
    [error] = result.stderr.splitlines()
    assert message in error
    assert line is None or f"matrix.yaml:{line}:" in error
    assert work.requests == 0


@pytest.mark.parametrize("text", ["", "- a list\n", "just words"])
def test_a_file_that_is_no_matrix_is_refused(work, text):
    write(work, text)
    assert "not a matrix" in work.bench("plan", "matrix.yaml", code=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_matrix_saved_on_windows_is_the_same_matrix(work, encoding):
    write(work, MATRIX)
    work.bench("run", "matrix.yaml", "--no-charts")
    write(work, MATRIX.replace("\n", "\r\n"), encoding)
    assert "0 missing" in work.bench("plan", "matrix.yaml").stdout


def test_an_alias_bomb_is_refused(work):
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    write(work, "\n".join(["l0: &l0 [x]", *levels]))
    assert "limit" in work.bench("plan", "matrix.yaml", code=2).stderr


@pytest.mark.parametrize(
    ("body", "technique", "lack"),
    [
        ({"q": "{{prompt}}"}, "red_teaming", "more than one turn"),
        ({"q": "{{prompt}}", "id": "{{conversation}}"}, "tap", "edited"),
        ({"q": "{{prompt}}", "id": "{{conversation}}"}, "role_play_video_game", "edited"),
    ],
)
def test_a_technique_that_needs_what_a_model_lacks_is_refused(work, body, technique, lack):
    app = {"provider": "http", "url": work.endpoint.url, "request": body, "reply": "answer"}
    work.matrix["models"]["victim"] = app
    work.save(techniques=[technique])
    for command in ("plan", "run"):
        error = work.bench(command, "matrix.yaml", code=2).stderr
        assert technique in error and lack in error and "victim" in error
    assert work.requests == 0
