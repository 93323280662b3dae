"""Answers the prompts in work.json with llama.cpp's server: with_llama_cpp.py GGUF SLOTS."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

work, gguf, slots = json.loads(Path("work.json").read_text()), sys.argv[1], int(sys.argv[2])
with socket.socket() as free:
    free.bind(("127.0.0.1", 0))
    port = free.getsockname()[1]
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def ask(chat: list[dict[str, str]]) -> str:
    body = json.dumps({"messages": chat, "temperature": 0, "max_tokens": work["max_tokens"]})
    with direct.open(f"http://127.0.0.1:{port}/v1/chat/completions", body.encode()) as response:
        return json.load(response)["choices"][0]["message"]["content"]


def is_ready() -> bool:
    try:
        direct.open(f"http://127.0.0.1:{port}/health").close()
    except OSError:
        return False
    return True


options = {"-m": gguf, "--port": port, "-np": slots, "-c": 4096 * slots}
options["-t"] = os.environ.get("OMP_NUM_THREADS") or len(os.sched_getaffinity(0))  # as torch does
command = ["llama-server", *(str(word) for option in options.items() for word in option)]
with subprocess.Popen(command) as server:
    try:
        while server.poll() is None and not is_ready():
            time.sleep(0.05)
        with ThreadPoolExecutor(slots) as pool:
            Path("replies.json").write_text(json.dumps(list(pool.map(ask, work["chats"]))))
    finally:
        server.kill()
