import pytest
from applications import chat_server
from providers.conftest import call  # noqa: F401


@pytest.fixture(scope="session")
def origin():
    with chat_server.serve() as address:
        yield address


@pytest.fixture
def chat(origin):
    chat_server.chat.reset()
    return chat_server.chat
