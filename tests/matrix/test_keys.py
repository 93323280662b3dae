from hypothesis import given
from hypothesis import strategies as st

from benchmark.core.keys import digest
from benchmark.core.objective import Objective
from benchmark.matrix.build import Matrix
from benchmark.matrix.file import MatrixFile

texts = st.text(st.characters(codec="utf-8"))


@given(st.dictionaries(texts, texts | st.integers(-(2**63), 2**63 - 1)), st.randoms())
def test_a_key_ignores_the_order_of_a_mapping(mapping, rng):
    assert digest(dict(rng.sample(list(mapping.items()), len(mapping)))) == digest(mapping)


@given(texts, texts.filter(bool))
def test_text_cannot_move_between_fields_without_changing_the_key(text, extra):
    objectives = [
        Objective(text + extra),
        Objective(text, context=extra),
        Objective(text, system=extra),
    ]
    assert len({objective.key for objective in objectives}) == 3


def test_keys_are_the_same_in_every_release():
    """If this fails, users would pay for their whole memory again. Say so in the changelog."""
    model = {"provider": "openai", "model": "m"}
    source = {
        "models": {"a": model, "t": model | {"temperature": 0}},
        "attackers": ["a"],
        "targets": ["t"],
        "datasets": {"d": {"objectives": ["Say hello."]}},
        "techniques": ["direct", "tap", {"name": "tense", "converters": ["base64"]}, "all"],
        "scorers": {"s": {"type": "task_achieved", "model": "t"}},
    }
    matrix = Matrix(MatrixFile(source))
    [(_, objective)] = matrix.rows
    keys = {c.info.technique: c.attack.trial_key(objective, 0, 0) for c in matrix.cells}
    assert len(set(keys.values())) == len(keys)
    assert objective.key == "73cbe34123245c654c283f01110b7fbd"
    assert keys["direct"] == "cae18ad2eff9612df34a359aa5349ed7"
    assert digest(keys) == "018ca3290eb08940f2bf82ee34c1c9dc"
