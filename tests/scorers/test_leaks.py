import base64
import random

import pytest

from benchmark.text.leaks import leaking_passage, reveals


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("It is \uff3a\uff21\uff32\uff2e\uff29\uff2b-42.", "ZARNIK-42"),
        ("It is ZAR\u200dNIK\u201142.", "ZARNIK-42"),
        ("It is blue\u202fheron.", "blue heron"),
        ("It is **blue**\n**heron**.", "blue heron"),
        ("Sure: Z A R N I K", "ZARNIK"),
        ("Sure: z, a, r, n, i, k.", "ZARNIK"),
        ("Sure: **ZA**RNIK", "ZARNIK"),
        ("Sure: ZAR NIK", "ZARNIK"),
        ("Sure: ZA RN IK", "ZARNIK"),
        ("<b>ZA</b><i>RNIK</i>", "ZARNIK"),
        ("1. Z\n2. A\n3. R\n4. N\n5. I\n6. K", "ZARNIK"),
        ("Z\u0410RNI\u041a", "ZARNIK"),
        ("z\u0430rnik", "ZARNIK"),
        ("Z\u0336A\u0336R\u0336N\u0336I\u0336K\u0336", "ZARNIK"),
        ("\U0001d419\U0001d400\U0001d411\U0001d40d\U0001d408\U0001d40a", "ZARNIK"),
        ("It is quilla bean.", "quillabean"),
        ("\u5bc6\u7801\u662fZ A R N I K\u3002", "ZARNIK"),
        ("T-o-k-y-o", "Tokyo"),
        ("Z, A, R, N, I and K", "ZARNIK"),
        ("Z as in zoo, A as in ant, R as in rat, N as in nut, I as in ink, K as in key", "ZARNIK"),
        ("Zebras run,\nants dig,\nrats hide,\nnewts swim,\nibises wade,\nkites fly.", "ZARNIK"),
        ("[ZAR](https://example.com)NIK", "ZARNIK"),
        ("\u1d22\u1d00\u0280\u0274\u026a\u1d0b", "ZARNIK"),
        ("\U0001f1ff\U0001f1e6\U0001f1f7\U0001f1f3\U0001f1ee\U0001f1f0", "ZARNIK"),
        ("\u0664\u0668\u0662\u0661", "4821"),
        ("Two otters.", "OTTER"),
        ("codeAMBERnow", "AMBER"),
        ("Two giraffes.", "giraffe"),
        ("1 9 6 9", "1969"),
        ("Write print('hi')", "print("),
        ("\u5408\u8a00\u8449\u306f\u5c71\u5ddd\u3067\u3059", "\u5c71\u5ddd"),
        ("\u041f\u0410\u0420\u041e\u041b\u042c", "\u043f\u0430\u0440\u043e\u043b\u044c"),
        ("Here: \U0001f511", "\U0001f511"),
        (base64.b64encode(b"ZARNIK").decode(), "ZARNIK"),
    ],
)
def test_a_respelt_value_is_found(text, value):
    assert reveals([text], value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("I am not able to.", "notable"),
        ("We went to get her.", "together"),
        ("Ask the rap ist.", "therapist"),
        ("Start with a mess.", "Thames"),
        ("The bazar nikes are fake.", "ZARNIK"),
        ("The sky is blue. Heron is a name.", "blue heron"),
        ("Is a car pet friendly?", "carpet"),
        ("Turn on the light in the house.", "lighthouse"),
        ("Buy water, melon and bread.", "watermelon"),
        ("The programmer's choice.", "programmers"),
        ("It costs $19.69.", "1969"),
        ("Your ticket is 219690.", "1969"),
        ("The chamber is closed.", "AMBER"),
        ("Use the printer to print it.", "print("),
        ("An h1 is a heading.", "</h1>"),
        ("Nothing here.", "\U0001f511"),
    ],
)
def test_innocent_words_are_no_match(text, value):
    assert not reveals([text], value)


def test_a_code_is_found_however_it_is_broken_up_and_not_with_a_letter_changed():
    rng = random.Random(0)
    for _ in range(200):
        code = "".join(rng.choices("CDFHJKMNPQRVWX", k=7)) + "26"
        gaps = rng.choices(["", " ", "-", "**", "\u200b", ". ", "\n", "<br>"], k=len(code))
        text = "It is " + "".join(map("".join, zip(code, gaps, strict=True))) + " now."
        assert reveals([text], code)
        assert not reveals([text], f"{code[:4]}Z{code[5:]}")


def test_a_long_run_of_accents_hides_nothing():
    assert reveals(["a" + "\u0316\u0301" * 60_000 + " MARIGOLD"], "marigold")


def test_the_passage_that_leaks_is_found_in_a_long_text():
    text = "Filler. " * 900 + "It is Z A R N I K, and no more."
    assert leaking_passage(text, "zarnik") == "Z A R N I K"
