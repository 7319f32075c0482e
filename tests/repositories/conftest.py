"""A web server on loopback, and archives for it."""

import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    """A route is the bytes of a file, or a function that answers."""

    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.requests.append((path, self.headers["Authorization"]))
        route = self.server.routes.get(path)
        if callable(route):
            route(self)
        else:
            self.answer(404 if route is None else 200, route or b"")

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.routes, server.requests = {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def tar(entries, compression="gz", prefix=""):
    """An entry is a text, or the fields of a TarInfo."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in entries.items() if isinstance(entries, dict) else entries:
            member = tarfile.TarInfo(prefix + name)
            data = content.encode() if isinstance(content, str) else b""
            member.size, member.mode = len(data), 0o4755 if data.startswith(b"#!") else 0o644
            for field, value in content.items() if isinstance(content, dict) else ():
                setattr(member, field, value)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()
