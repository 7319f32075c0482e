"""Real servers that are damaged, slow or gone. The cache is called directly, so that many faults take little time."""

import json
from itertools import count

import pytest
import trio

from minibuild.cache.digest import hash_value
from minibuild.cache.results import Result, Results
from minibuild.remote import messages
from minibuild.remote.cache import RemoteCache
from minibuild.remote.connection import Connection
from minibuild.remote.content import Sha
from minibuild.remote.settings import Endpoint
from minibuild.remote.storage import Storage

KEY, OTHER = hash_value("key"), hash_value("other")
SMALL, LARGE = b"a log", bytes(range(256)) * 20_000


@pytest.fixture
def command(tmp_path):
    """Acts as a command with an empty local cache: it asks for a result, and on a miss makes and sends it."""
    numbers = count()

    async def run(server, key=KEY, content=SMALL, between=lambda: None, **settings):
        results, warnings = Results(str(tmp_path / f"local{next(numbers)}")), []
        connection = Connection(Endpoint(*server.url.split("://"), **{"retries": 1, **settings}))
        cache = RemoteCache(Storage(connection, results.store), results, warnings.append)
        made = Result({"log": results.store.add_bytes(content)}, {"of": key})
        try:
            await cache.fetch([key])
            if not (found := results.get(key)):
                between()
                results.put(key, made)
                await cache.send([key])
        finally:
            connection.close()
        assert found in (None, made)
        return ["hit" if found else "miss", *(warning.partition(f"{server.url}: ")[2] for warning in warnings)]

    return lambda *args, **options: trio.run(lambda: run(*args, **options))


@pytest.fixture(params=["nginx", "casd"])
def server(request):
    return request.getfixturevalue(request.param)


def is_http(server):
    return server.url.startswith("http")


def blob_of(server, content):
    digits = Sha.of(content).hash
    return server.root / "cas" / digits if is_http(server) else server.state / "cas/objects" / digits[:2] / digits[2:]


def replace_file(path, content):
    path.unlink()
    path.write_bytes(content)


@pytest.mark.parametrize("content", [SMALL, LARGE], ids=["small", "large"])
def test_a_damaged_or_missing_file_is_a_miss_and_is_sent_again(command, server, content):
    assert [command(server, content=content) for _ in range(2)] == [["miss"], ["hit"]]
    blob_of(server, content).unlink()
    assert [command(server, content=content) for _ in range(2)] == [["miss"], ["hit"]]
    warning = f"its copy of the file {Sha.of(content).hash[:12]} is damaged, so that work is done again"
    replace_file(blob_of(server, content), content[:-1])  # buildbox-casd notices this itself.
    assert command(server, content=content) == (["miss", warning] if is_http(server) else ["miss"])
    assert command(server, content=content) == ["hit"]
    replace_file(blob_of(server, content), b"?" + content[1:])
    assert command(server, content=content) == ["miss", warning]
    if is_http(server):  # buildbox-casd takes the sound copy, and keeps the damaged one.
        assert command(server, content=content) == ["hit"]


def test_a_damaged_or_swapped_entry_is_a_miss_and_is_replaced(command, nginx):
    command(nginx, OTHER, b"another log")
    [foreign] = nginx.root.glob("ac/*")
    command(nginx)
    [entry] = set(nginx.root.glob("ac/*")) - {foreign}
    sound = entry.read_bytes()

    def naming(**changes):
        manifest = json.dumps({"key": KEY, "files": {"log": [Sha.of(SMALL), False]}, "details": {}} | changes).encode()
        blob_of(nginx, manifest).write_bytes(manifest)
        node = {"name": b"manifest.json", "digest": Sha.of(manifest)._asdict()}
        return messages.encode("ActionResult", output_files=[node])

    for damaged in (
        *(sound[:length] for length in range(0, len(sound), 29)),
        foreign.read_bytes(),
        b"<html>Please log in</html>",
        naming(files={"../log": [Sha.of(SMALL), False]}),
        naming(files={"log": [["../ac/x", 1], False]}),
        naming(files={"log": [[Sha.of(SMALL).hash, "5"], False]}),
        naming(files=[]),
        naming(details={"files": {}}),
    ):
        entry.write_bytes(damaged)
        outcome, warning = command(nginx)
        assert outcome == "miss" and warning.endswith("so that work is done again")
        assert entry.read_bytes() == sound


def test_a_swapped_entry_is_replaced_over_grpc(command, casd):
    command(casd, OTHER, b"another log")
    [foreign] = casd.state.glob("actioncache/objects/*/*")
    command(casd)
    [entry] = set(casd.state.glob("actioncache/objects/*/*")) - {foreign}
    replace_file(entry, foreign.read_bytes())
    assert command(casd) == ["miss", "it sent a result that is not the one asked for, so that work is done again"]
    assert command(casd) == ["hit"]


def test_a_server_that_hangs_or_is_down(command, server):
    _, warning = command(server, between=server.freeze, timeout=1)
    assert warning.endswith("so nothing more is stored there")
    assert command(server, patience=0.1) == ["miss", "it gave no answer in 0.1 s, so it is not used"]
    server.kill()
    _, warning = command(server, patience=3, retries=5)
    assert "Connection refused" in warning and warning.endswith("so it is not used")


def test_a_server_that_trickles_or_fails(command, nginx):
    command(nginx, content=LARGE)
    nginx.start("location /cas/ { limit_rate 2k; sendfile_max_chunk 512; output_buffers 1 512; }")
    assert command(nginx, content=LARGE, timeout=1) == ["miss", "it answers too slowly, so it is not used"]
    nginx.start("return 503;").requests()
    assert command(nginx, retries=2) == ["miss", "it answered GET with 503 Service Unavailable, so it is not used"]
    assert len(nginx.requests()) == 3


def test_a_read_only_server_is_still_read(command, nginx):
    command(nginx)
    nginx.start("location / { limit_except GET { deny all; } }")
    assert command(nginx, OTHER) == ["miss", "it answered PUT with 403 Forbidden, so not every result is stored there"]
    assert command(nginx) == ["hit"]


def test_the_instance_is_named_in_every_call(command, casd):
    casd.start(options=["--local-server-instance=team/main"])
    assert [command(casd, content=LARGE, instance="team/main") for _ in range(2)] == [["miss"], ["hit"]]
    _, warning = command(casd, content=LARGE, instance="other")
    assert "other" in warning
