import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mioflow_sc.datasets import _download

REAL_MANIFESTS = _download.MANIFESTS


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        content = self.server.files.get(self.path.lstrip("/"))
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(
            content[: len(content) // 2] if self.server.truncates_response else content
        )

    def log_message(self, *_):
        pass


class Server(HTTPServer):
    """A local download server, with a copy of the manifests whose URLs point to it."""

    def __init__(self, manifests):
        super().__init__(("127.0.0.1", 0), Handler)
        self.manifests = manifests
        self.files = {}
        self.requests = []
        self.truncates_response = False
        self.url = f"http://127.0.0.1:{self.server_port}"
        for manifest in REAL_MANIFESTS.glob("*.toml"):
            (manifests / manifest.name).write_text(manifest.read_text())
            self._set_manifest_value(manifest.stem, "url", f"{self.url}/{manifest.stem}")

    def publish(self, name, content):
        self.files[name] = content
        self._set_manifest_value(name, "sha256", hashlib.sha256(content).hexdigest())

    def _set_manifest_value(self, name, key, value):
        path = self.manifests / f"{name}.toml"
        path.write_text(re.sub(rf"(?m)^{key} = .*$", f'{key} = "{value}"', path.read_text()))


@pytest.fixture(autouse=True)
def server(tmp_path_factory, monkeypatch):
    """Autouse, so that no test in this directory can reach a real URL or the user's cache."""
    with Server(tmp_path_factory.mktemp("manifests")) as server:
        server.cache = tmp_path_factory.mktemp("cache")
        monkeypatch.setattr(_download, "MANIFESTS", server.manifests)
        monkeypatch.setattr(_download.pooch, "os_cache", lambda _: server.cache)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()
