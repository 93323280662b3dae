from hypothesis import given
from hypothesis import strategies as st

from benchmark.core.keys import digest
from benchmark.core.objective import Objective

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
