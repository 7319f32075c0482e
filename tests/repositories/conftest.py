"""A web server on loopback, archives for it, and registries."""

import base64
import hashlib
import io
import json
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


def integrity(data):
    return "sha256-" + base64.b64encode(hashlib.sha256(data).digest()).decode()


def dep(name, version, more=""):
    return f'bazel_dep(name = "{name}", version = "{version}", {more})\n'


class Registry:
    def __init__(self, url, put):
        self.url, self.put, self.flag = url, put, f"--registry={url}"

    def publish(self, name, version, deps="", word=None, patches=(), overlay=(), **source):
        """The module's word.bzl defines WORD as its name and version, unless `word` is that file's text."""
        folder = f"modules/{name}/{version}"
        archive = tar({"BUILD": "", "word.bzl": word or f'WORD = "{name} {version}"\n'}, prefix="top/")
        self.put(f"{name}-{version}.tgz", archive)
        fields = {"url": f"{self.url}/{name}-{version}.tgz", "integrity": integrity(archive), "strip_prefix": "top"}
        for key, texts in {"patches": dict(patches), "overlay": dict(overlay)}.items():
            fields[key] = {path: integrity(text.encode()) for path, text in texts.items()}
            for path, text in texts.items():
                self.put(f"{folder}/{key}/{path}", text.encode())
        self.put(f"{folder}/source.json", json.dumps(fields | {"patch_strip": 1} | source).encode())
        self.put(f"{folder}/MODULE.bazel", f'module(name = "{name}", version = "{version}")\n{deps}'.encode())
        return self


@pytest.fixture
def folder(tmp_path):
    def put(path, data):
        (tmp_path / "registry" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "registry" / path).write_bytes(data)

    return Registry((tmp_path / "registry").as_uri(), put)
