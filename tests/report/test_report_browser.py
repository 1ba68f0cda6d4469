"""The pages in a real browser."""

import os
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--enable-logging=stderr",
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]


def browse(site, profile):
    """Open the folder's index; give the console's lines and the paths requested."""
    requested = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requested.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        command = [
            CHROMIUM,
            *FLAGS,
            f"--user-data-dir={profile}",
            "--dump-dom",
            f"http://127.0.0.1:{server.server_port}/",
        ]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
        finally:
            server.shutdown()
    return [line for line in done.stderr.splitlines() if ":CONSOLE" in line], requested


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
def test_the_browser_logs_no_error_and_makes_no_request(every_run, page_of, tmp_path):
    pages = {f"{at}.html": page_of(folder).path.read_bytes() for at, folder in enumerate(every_run)}
    assert max(map(len, pages.values())) < 5_000_000
    # The page's policy turns any request into a console error. This one proves that such an error would be seen.
    pages["control.html"] = pages["0.html"].replace(b"<main>", b'<main><img src="/picture.png">')
    (site := tmp_path / "site").mkdir()
    for name, content in pages.items():
        (site / name).write_bytes(content)
    frames = "".join(f'<iframe src="{name}"></iframe>' for name in pages)
    (site / "index.html").write_text(f'<!doctype html><link rel="icon" href="data:,">{frames}')
    console, requested = browse(site, tmp_path / "profile")
    assert len(console) == 1
    assert "picture.png" in console[0]
    assert sorted(requested) == sorted(["/", *(f"/{name}" for name in pages)])
