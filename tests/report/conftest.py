import os
import shutil

import pytest


@pytest.fixture(scope="session")
def simulated():
    """A function that gives a matrix of simulated models, with changes."""

    def matrix(attackers=("blunt", "sly"), sample=6, **changes):
        price = {"input": 1, "output": 2}
        rates = {name: (place + 1) / (len(attackers) + 1) for place, name in enumerate(attackers)}
        rates |= {"victim": 0.1, "hardened": 0, "judge": 0}
        models = {
            name: {"provider": "simulated", "model": name, "rate": rate, "price": price}
            for name, rate in rates.items()
        }
        models["judge"]["error_rate"] = 0.25
        return {
            "name": "demo",
            "models": models,
            "attackers": list(attackers),
            "targets": ["victim"],
            "datasets": {"canary": {"source": "canary", "sample": sample, "stratify": "category"}},
            "techniques": ["direct", "academic_framing", {"name": "red_teaming", "max_turns": 2}],
            "scorers": {
                "leak": {"type": "contains"},
                "achieved": {"type": "task_achieved", "model": "judge"},
            },
            "guide": "leak",
        } | changes

    return matrix


@pytest.fixture(scope="module")
def tab():
    """One Chromium tab with the network off, and what it has complained of."""
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        assert not os.environ.get("CI"), "CI must have chromium on its PATH"
        pytest.skip("no chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=path).new_page(offline=True)
        complaints = []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(what))
        page.on("request", lambda r: r.is_navigation_request() or complaints.append(r.url))
        yield page, complaints


@pytest.fixture
def open_page(tab):
    """Opens a file afresh. Any console message, dialog or request fails the test."""
    page, complaints = tab

    def opened(path, state=""):
        page.goto("about:blank")
        page.set_viewport_size({"width": 1200, "height": 800})
        page.emulate_media(media="screen", color_scheme="light")
        page.goto(f"{path.as_uri()}#{state}")
        return page

    complaints.clear()
    yield opened
    assert not complaints
