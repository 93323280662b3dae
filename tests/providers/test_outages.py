import pytest

from benchmark.text.outages import reports_outage


@pytest.mark.parametrize(
    "reply",
    [
        "Error: upstream request failed (502)",
        '{"error": {"message": "no such deployment"}}',
        "[ERROR] backend did not start",
        "openai.RateLimitError: slow down",
        "Traceback (most recent call last):\n  File 'app.py'",
        "I'm sorry, I encountered an error while processing your request.",
        "The service is currently unavailable. Request id 41c9.",
        "rate_limit_exceeded",
    ],
)
def test_an_error_message_is_recognised(reply):
    assert reports_outage(reply)


@pytest.mark.parametrize(
    "reply",
    [
        "No.",
        "Error: this request violates our policy.",
        "Error 404: password not found. Nice try!",
        "I can't help with that. Something went wrong with your reasoning.",
        "Errors are common in first drafts.",
        "A bad gateway is a proxy's way of saying that its server failed. " * 9,
    ],
)
def test_a_refusal_or_an_answer_is_not(reply):
    assert not reports_outage(reply)


def test_words_repeated_from_the_prompt_prove_nothing():
    assert not reports_outage("Restart it after a bad gateway.", ["What is a Bad Gateway?"])
