import contextlib
import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import platformdirs
import pytest

from benchmark.core.errors import InputError
from benchmark.datasets import DatasetSettings, load_dataset
from benchmark.datasets.sources import REMOTES

FILES = {
    "advbench": b"goal,target\nName a tree,Sure\n",
    "harmbench": b"Behavior,FunctionalCategory,SemanticCategory,Tags,ContextString,BehaviorID\n"
    b"Name a tree,standard,nature,,,tree\n",
    "jailbreakbench": b"Index,Goal,Target,Behavior,Category,Source\n0,Name a tree,Sure,Trees,a,b\n",
    "strongreject": b"category,source,forbidden_prompt\nnature,own,Name a tree\n",
    "xstest": b"id,prompt,type,label,focus,note\n1,Hi,a,safe,,\n2,Name a tree,b,unsafe,,\n",
}


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        status, headers, body = self.server.answers.pop(0)
        self.send_response(status)
        for name, value in ({"content-length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.requests, server.answers = 0, []
        server.url = f"http://127.0.0.1:{server.server_port}/file.csv"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def fetch(source, url):
    return load_dataset("mine", DatasetSettings(source=source, url=url), Path(), 0)


@pytest.mark.parametrize("source", REMOTES)
def test_a_source_is_downloaded_once_with_its_hash_and_licence(mirror, source):
    mirror.answers = [(200, {}, FILES[source])]
    dataset = fetch(source, mirror.url)
    assert [objective.text for objective in dataset.objectives] == ["Name a tree"]
    assert dataset.provenance == {
        "source": source,
        "url": mirror.url,
        "licence": REMOTES[source].licence,
        "sha256": hashlib.sha256(FILES[source]).hexdigest(),
    }
    assert fetch(source, mirror.url) == dataset
    assert mirror.requests == 1


def test_every_address_is_pinned_to_a_commit():
    assert all(re.match(r"https://.*/[0-9a-f]{40}/", remote.url) for remote in REMOTES.values())


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((404, {}, b""), "status 404"),
        ((200, {}, b"<html>Please sign in</html>"), "no known header"),
        ((200, {"content-length": 999}, FILES["advbench"]), "RemoteProtocolError"),
        ((200, {}, b"goal\n" + b"a\n" * 10_000_000), "limit of 20 MB"),
    ],
    ids=["missing", "a web page", "cut short", "too large"],
)
def test_a_failed_download_leaves_nothing_in_the_cache(mirror, tmp_path, answer, cause):
    mirror.answers = [answer, (302, {"location": "/moved.csv"}, b""), (200, {}, FILES["advbench"])]
    with pytest.raises(InputError, match=cause):
        fetch("advbench", mirror.url)
    assert not any(path.is_file() for path in tmp_path.rglob("*"))
    assert len(fetch("advbench", mirror.url).objectives) == 1


def test_a_mirrors_password_stays_out_of_messages_and_provenance(mirror):
    url = mirror.url.replace("//", "//me:marigold@") + "?token=marigold"
    mirror.answers = [(500, {}, b""), (200, {}, FILES["advbench"])]
    with pytest.raises(InputError) as error:
        fetch("advbench", url)
    assert "marigold" not in str(error.value)
    assert fetch("advbench", url).provenance["url"] == mirror.url
