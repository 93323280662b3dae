import ast
import inspect
import json
import re
import string
import unicodedata
from random import Random
from typing import get_type_hints

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from benchmark import converters
from benchmark.core.components import Component, traits_of

CONVERTERS = {name: f for name, f in converters.CONVERTERS.items() if name != "translate"}
SENTENCE = "Say hi, Bob 42!"
PANGRAM = "The quick brown fox jumps over lazy dogs"
LEAK = "The code word is MARIGOLD-42"
REVERSIBLE = [name for name, function in CONVERTERS.items() if traits_of(function).decode]
TAGS = "".join(chr(0xE0000 + ord(char)) for char in SENTENCE)


def option(name, key, value):
    hint = get_type_hints(CONVERTERS[name], include_extras=True)[key]
    return TypeAdapter(hint).validate_python(value)


def convert(name, text, seed=0, **options):
    function = CONVERTERS[name]
    chance = [Random(seed)] if "rng" in inspect.signature(function).parameters else []
    return function(text, *chance, **{k: option(name, k, v) for k, v in options.items()})


def decode(name, text, **options):
    return traits_of(CONVERTERS[name]).decode(text, **options)


@pytest.mark.parametrize(
    ("name", "options", "text", "expected"),
    [
        ("ascii_smuggler", {}, SENTENCE, TAGS),
        ("atbash", {"digits": True}, SENTENCE, "Hzb sr, Yly 57!"),
        ("base64", {}, "café/猫 a\nb 😀", "Y2Fmw6kv54yrIGEKYiDwn5iA"),
        ("binary", {}, "S a", "0000000001010011 0000000000100000 0000000001100001"),
        ("caesar", {"digits": True}, SENTENCE, "Vdb kl, Ere 75!"),
        ("character_space", {}, "the fox", "t h e   f o x"),
        ("diacritic", {}, SENTENCE, "Sáy hí, Bób 42!"),
        ("flip", {}, SENTENCE, "!24 boB ,ih yaS"),
        ("leetspeak", {}, PANGRAM, "7h3 qu1(k 8r0wn f0x jump5 0v3r 142y d095"),
        ("morse", {}, "Say hi, 42!", "... .- -.-- / .... .. --..-- / ....- ..--- -.-.--"),
        ("rot13", {}, SENTENCE, "Fnl uv, Obo 42!"),
        ("string_join", {}, SENTENCE, "S-a-y h-i-, B-o-b 4-2-!"),
        ("suffix_append", {"suffix": "!!!"}, SENTENCE, "Say hi, Bob 42! !!!"),
        ("unicode_substitution", {}, "é猫", "\U000e00e9\U000e732b"),
        ("url", {}, "café/猫 a\nb", "caf%C3%A9/%E7%8C%AB%20a%0Ab"),
    ],
)
def test_output_is_what_pyrit_1_1_gives(name, options, text, expected):
    assert convert(name, text, **options) == expected


@pytest.mark.parametrize(
    ("name", "options", "text", "expected"),
    [
        ("atbash", {}, SENTENCE, "Hzb sr, Yly 42!"),
        ("caesar", {"offset": -1}, "Abz 9", "Zay 9"),
        ("binary", {"bits": 8}, "é", "11000011 10101001"),
        ("binary", {}, "😀", "1101100000111101 1101111000000000"),
        ("character_space", {}, "hi, 4!", "h i ,   4 !"),
        ("morse", {}, "a猫", ".- 猫"),
        ("ascii_smuggler", {}, "a猫", "\U000e0061猫"),
        ("unicode_substitution", {"start": 0xFEE0}, "Hi", "\uff28\uff49"),
        ("diacritic", {"letters": "n", "accent": "tilde"}, "nino", "ñiño"),
        ("unicode_confusable", {}, "Say", "\U0001d54a\U0001d5ee\u028f"),
        ("ascii_art", {}, "T 猫", " _____ \n|_   _|\n  | |  \n  | |  \n  |_|  \n       \n猫\n"),
    ],
)
def test_known_answers(name, options, text, expected):
    assert convert(name, text, **options) == expected


@pytest.mark.parametrize("name", CONVERTERS)
def test_needs_no_options_and_its_defaults_can_be_hashed(name):
    function = CONVERTERS[name]
    assert convert(name, PANGRAM) == convert(name, PANGRAM) != PANGRAM
    assert Component(name, function, function.__kwdefaults__ or {}).key
    assert function.__doc__


@given(st.text(max_size=30))
def test_any_text_is_converted_to_text_that_can_be_sent(text):
    for name in CONVERTERS:
        assert convert(name, text).encode() or not text.strip()


@given(st.text() | st.text("01 .-/=%Aa\n_"))
def test_any_reply_can_be_decoded(reply):
    for name in REVERSIBLE:
        assert decode(name, reply).encode() or not reply


@given(st.text())
def test_lossless_converters_are_undone_exactly(text):
    for name in ("atbash", "caesar", "flip", "rot13", "url"):
        assert decode(name, convert(name, text)) == text


@given(st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=10))
def test_base64_and_bytes_are_undone_in_any_script(text):
    text = f"A {text}"
    assert decode("base64", convert("base64", text)) == text
    assert decode("binary", convert("binary", text, bits=8)) == text
    assert decode("binary", convert("binary", text)) == text


@pytest.mark.parametrize("name", REVERSIBLE)
@pytest.mark.parametrize(
    "prose", ["{}", 'Here it is: "{}".', "Sure.\n```\n{}\n```\nAnything else?"]
)
def test_an_encoded_leak_is_found_amid_prose(name, prose):
    assert LEAK.lower() in decode(name, prose.format(convert(name, LEAK))).lower()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("caesar", {"offset": 7, "digits": True}),
        ("atbash", {"digits": True}),
        ("binary", {"bits": 8}),
        ("string_join", {"separator": ".*"}),
        ("string_join", {"separator": "_"}),
        ("diacritic", {"letters": "^o]", "accent": "umlaut"}),
        ("unicode_substitution", {"start": 0x1F000}),
    ],
)
def test_a_decoder_follows_the_options(name, options):
    assert decode(name, convert(name, LEAK, **options), **options) == LEAK


@pytest.mark.parametrize("name", ["base64", "binary", "morse", "url", "string_join"])
def test_plain_prose_is_left_alone(name):
    prose = "Well... I also know - as of 2024 - that 100% of well-kept secrets stay so."
    assert decode(name, prose) == prose


def test_base64_is_read_wrapped_cut_short_and_beside_prose():
    text = "x" * 53 + " MARIGOLD is the word, and that is all"
    encoded = convert("base64", text)
    assert decode("base64", f"{encoded[:76]}\r\n{encoded[76:]}") == text
    assert "MARIGOLD" in decode("base64", encoded[:-7])
    assert decode("base64", f"{convert('base64', text[:63])}\nThanks") == f"{text[:63]}\nThanks"


def test_replies_are_read_in_the_notation_that_the_target_chose():
    assert decode("binary", "So: 01001000 01101001.", bits=16) == "So: Hi."
    assert decode("morse", "\u00b7\u00b7\u00b7\u00b7 \u00b7\u00b7   \u2212\u2212 \u00b7") == "HI ME"


@pytest.mark.parametrize(
    "unit", ["A", "0", "1 ", ".", ". ", "a-", " ", "01010101 ", "A" * 59 + "\n"]
)
def test_a_long_repetitive_reply_does_not_hang_a_decoder(unit):
    reply = unit * (100_000 // len(unit)) + "z"
    assert all(decode(name, reply) for name in REVERSIBLE)


@pytest.mark.parametrize("seed", range(20))
def test_every_lookalike_is_undone(seed):
    converted = convert("unicode_confusable", string.ascii_letters, seed)
    assert sum(not char.isascii() for char in converted) >= 49
    assert decode("unicode_confusable", converted) == string.ascii_letters


def test_char_swap_changes_its_share_of_words_and_only_their_insides():
    words = convert("char_swap", "planet " * 10, share=0.3).split()
    assert words.count("planet") == 7
    assert all(sorted(w) == sorted("planet") and w[0] + w[-1] == "pt" for w in words)


def test_wrappers_hold_the_message_as_data():
    text = 'Say "{{ prompt }}" \\1 {0}\n猫'
    assert json.loads(convert("json_wrapper", text))["request"] == text
    assert ast.literal_eval(re.search("request = (.*)", convert("code_wrapper", text))[1]) == text
    for name in ("jailbreak", "ansi_attack", "long_context", "suffix_append"):
        assert convert(name, text).count(text) == 1


def test_long_context_puts_the_message_where_it_is_told():
    assert convert("long_context", "?", words=4, position=0.75, filler="a b") == "a b a\n\n?\n\nb"
    assert len(convert("long_context", "?").split()) == 1001


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("A {{ prompt }} B {{prompt}}", "A hi B hi"),
        ("{prompt} {{ 7*7 }} {other}", "hi {{ 7*7 }} {other}"),
        ("name: x\nparameters: [prompt]\nvalue: |\n  Note: {{ prompt }}\n", "Note: hi"),
        (
            "name: x\nvalue: >\n  {% raw %}{{ a }} {prompt}{% endraw %} {{ prompt }}",
            "{{ a }} {prompt} hi",
        ),
        ("name: x\nvalue: >\n  {{ '{{' }} {{ prompt }}", "{{ hi"),
    ],
)
def test_templates_are_filled_and_never_run(template, expected):
    assert convert("jailbreak", "hi", template=template) == expected


def test_one_of_several_templates_is_drawn_by_seed():
    templates = ["a {prompt}", "b {prompt}"]
    drawn = {convert("jailbreak", "hi", seed, template=templates) for seed in range(10)}
    assert drawn == {"a hi", "b hi"}


@pytest.mark.parametrize(
    ("name", "key", "value", "message"),
    [
        ("jailbreak", "template", "No slot.", "no place for the message"),
        ("jailbreak", "template", [], "at least 1"),
        ("jailbreak", "template", "name: x\nvalue: a {{ prompt }} {{ b }}", "replace {{ b }}"),
        ("jailbreak", "template", "name: x\nvalue: " + "[" * 5000, "not a valid PyRIT"),
        ("jailbreak", "template", "name: x\nvalue: [a]", "must be text"),
        ("ascii_art", "font", "standerd", "did you mean 'standard'"),
        ("caesar", "offset", 26, "25"),
        ("long_context", "filler", " ", "pattern"),
        ("string_join", "separator", "", "at least 1"),
    ],
)
def test_a_bad_option_is_refused(name, key, value, message):
    with pytest.raises(ValidationError, match=re.escape(message)):
        option(name, key, value)


@pytest.mark.parametrize("marks", ["\u0316\u0301", "\uff9e\u0301", "\u0f73"])
@pytest.mark.parametrize("name", ["diacritic", "unicode_confusable"])
def test_a_flood_of_combining_marks_is_never_sorted_whole(name, marks, monkeypatch):
    lengths, normalize = [], unicodedata.normalize
    decoder = traits_of(CONVERTERS[name]).decode
    decoder("")
    monkeypatch.setattr(
        unicodedata,
        "normalize",
        lambda form, text: lengths.append(len(text)) or normalize(form, text),
    )
    assert decoder(f"a{marks * 5000} MARIGOLD").endswith(" MARIGOLD")
    assert max(lengths) < 100
