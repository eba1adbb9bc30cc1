import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import platformdirs
import pytest


@pytest.fixture
def folder(tmp_path):
    """Writes files into a fresh folder: ``folder({"nodes.csv": "..."})``."""

    def write(files, name="set"):
        for file, text in files.items():
            path = tmp_path / name / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def tu_files():
    """A path of three nodes, a pair with an isolated node, and a last graph without edges."""
    return {
        "T_A.txt": "1, 2\n2, 1\n2, 3\n3, 2\n4, 5\n5, 4\n",
        "T_graph_indicator.txt": "1\n1\n1\n2\n2\n2\n3\n",
        "T_graph_labels.txt": "10\n-1\n2",
        "T_node_labels.txt": "0\n5\n2\n0\n0\n2\n5\n",
        "T_node_attributes.txt": " 0.5, 1\n1.5, 2\n2.5, 3\n3.5, 4\n4.5, 5\n5.5, 6\n6.5, 7\n",
    }


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server of ``files`` as the only place to download from, and an empty cache."""
    state = SimpleNamespace(files={}, requests=[], missing_bytes=0, cache=tmp_path / "cache")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            body = state.files.get(self.path.lstrip("/"))
            if body is None:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Length", str(len(body) + state.missing_bytes))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def stop():
        server.shutdown()
        server.server_close()

    state.stop = stop
    monkeypatch.setenv("QGCORE_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("QGCORE_DATA", raising=False)
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: state.cache)
    yield state
    stop()
