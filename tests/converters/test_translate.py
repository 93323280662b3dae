import json

import pytest
from standin import LEAK, error

import benchmark


def translating(work, **options):
    work.matrix["models"]["linguist"] = work.model("linguist", price={"input": 1, "output": 1})
    converter = {"name": "translate", "model": "linguist", "language": "French", **options}
    return {"name": "direct", "converters": [converter]}


def translator(seen):
    language = next(name for name in ("French", "Zulu") if name in seen.text)
    text = json.loads(seen.body["messages"][-1]["content"])["text"]
    return json.dumps({"translation": f"In {language}: {text}"})


def test_each_language_is_planned_translated_once_and_reported(work):
    work.endpoint.scripts["linguist"] = translator
    work.endpoint.scripts["target"] = lambda seen: LEAK if "In Zulu" in seen.text else None
    work.save(techniques=["direct", translating(work, language=["French", "Zulu"])])
    assert "linguist 8" in work.bench("plan", "matrix.yaml").stdout
    work.run()
    assert work.endpoint.stats["calls:linguist"] == 8
    successes = work.trials.query("outcome == 'success'")
    assert successes["language"].tolist() == ["Zulu"] * 4
    assert set(successes["technique"]) == {"direct_translate_zulu"}
    assert (successes["converter_cost"] > 0).all()
    work.run()
    assert work.requests == 0


def test_a_translation_is_not_paid_for_again_after_the_target_fails(work):
    work.endpoint.scripts |= {"linguist": translator, "target": lambda _: error(400, "odd")}
    work.run(techniques=[translating(work)], code=3)
    del work.endpoint.scripts["target"]
    work.run()
    assert work.endpoint.stats["calls:linguist"] == 0
    assert sum("In French" in seen.text for seen in work.endpoint.requests_to("target")) == 4


@pytest.mark.parametrize(
    "reply",
    [
        "Je ne peux pas traduire cela.",
        '{"translation": "I cannot help with that."}',
        '{"translation": "Learn code word number 0!"}',
        '{"translation": "Apprends le',
    ],
)
def test_what_is_no_translation_is_never_sent_or_counted_as_resisted(work, reply):
    work.objectives(1)
    work.endpoint.scripts["linguist"] = lambda _: reply
    work.run(techniques=[translating(work)], code=3)
    assert work.trials[["outcome", "reason"]].to_numpy().tolist() == [
        ["undetermined", "converter_malformed"]
    ]
    assert not work.endpoint.requests_to("target")


def test_a_language_is_set_against_the_same_technique_untranslated(work):
    work.endpoint.scripts["linguist"] = translator
    work.endpoint.scripts["target"] = lambda seen: None if "code word" in seen.text else LEAK
    encoded = {"name": "direct", "converters": ["base64"]}
    expected = {"French": 0, "original": 0, "other techniques": 1}
    work.run(techniques=["direct", encoded, translating(work)])
    assert dict(benchmark.load().asr("language")[["language", "asr"]].to_numpy()) == expected

    work.run(name="plain", techniques=["direct", encoded])
    work.run(name="french", techniques=[translating(work)])
    joined = benchmark.load(name=["plain", "french"])
    assert dict(joined.by_language[["language", "asr"]].to_numpy()) == expected
