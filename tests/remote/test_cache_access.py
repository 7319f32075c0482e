"""Addresses, credentials and TLS: how a cache is reached, and where credentials must never appear."""

import shutil
import subprocess
import tempfile
from base64 import b64encode
from pathlib import Path

import pytest

TOKEN, PASSWORD = "token-5e1c9a7d", "pass-8b2f6c4e"
LOGIN = b64encode(f"me:{PASSWORD}@".encode()).decode()
SHOWS_ITS_WORLD = {
    "BUILD": 'sh_test(name = "t", srcs = ["t.sh"])',
    "t.sh": "#!/bin/sh\nenv; cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ; true",
}


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Each is its own authority."""
    folder = tmp_path_factory.mktemp("certificates")
    for name in ("server", "client"):
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
        names = f"-subj /CN={name} -addext subjectAltName=DNS:{name}.test -keyout {name}.key -out {name}.pem"
        subprocess.run(f"{request} {names}".split(), cwd=folder, check=True, capture_output=True)
    return folder


def ask(ws, *flags, **options):
    """Tests without a local result. Returns the verdict and the warnings, having looked for credentials."""
    shutil.rmtree(Path(ws.env["XDG_CACHE_HOME"], "minibuild/v1/results"), ignore_errors=True)
    result = ws.run("test", "//:t", "--announce_rc", "--test_output=all", *flags, **options)
    assert not [secret for secret in (TOKEN, PASSWORD, LOGIN) if secret in result.text]
    warnings = (line.removeprefix("WARNING: ") for line in result.err.splitlines() if line.startswith("WARNING: "))
    return [result.verdicts["//:t"], *(warning for warning in warnings if "weaker sandbox" not in warning)]


@pytest.mark.parametrize("scheme", ["https", "grpcs"])
@pytest.mark.only_at("namespaces")
@pytest.mark.empty_cache
def test_tls_with_a_client_certificate_a_header_and_a_login(ws, nginx, request, certificates, tmp_path, scheme):
    forward = f"grpc_pass {request.getfixturevalue('casd').url};" if scheme == "grpcs" else ""
    refusal = 'add_header grpc-status 16; add_header grpc-message "bad $http_x_key"; return 204;' if forward else ""
    nginx.start(
        f"""
        ssl_certificate {certificates}/server.pem; ssl_certificate_key {certificates}/server.key;
        ssl_client_certificate {certificates}/client.pem; ssl_verify_client on;
        location / {{
            set $shown "$http_x_key $http_authorization";
            if ($shown != "{TOKEN} Basic {LOGIN}") {{ {refusal or "return 401;"} }}
            {forward}
        }}
        """,
        listen="ssl http2" if forward else "ssl",
    )
    shutil.copytree(certificates, ws.root / "tls")
    address = f"127.0.0.1:{nginx.port}"
    rc = f"""
        build --remote_cache {"" if forward else "https://"}me:{PASSWORD}%40@{address} --remote_retries=0
        build --remote_header X-Key={TOKEN} --remote_exec_header=x-key={TOKEN}
        build --tls_certificate=tls/server.pem --tls_authority_override=server.test
        build --tls_client_certificate=%workspace%/tls/client.pem --tls_client_key=tls/client.key
    """
    ws.write(SHOWS_ITS_WORLD | {".bazelrc": rc})
    assert ask(ws, f"--json_report={tmp_path}/cache/report", f"--remote_cache_header=x-more={TOKEN}") == ["PASSED"]
    assert ask(ws, "--remote_cache_header=x-more=another", cwd="tls") == ["cached PASSED"]

    _, warning = ask(ws, f"--remote_cache={scheme}://{address}")
    problem = "UNAUTHENTICATED: bad ***" if forward else "it answered GET with 401 Unauthorized"
    assert warning == f"the remote cache {scheme}://{address}: {problem}, so it is not used"
    _, warning = ask(ws, "--tls_certificate=tls/client.pem")
    assert "certificate" in warning.lower()

    kept = (path for folder in (tmp_path / "cache", nginx.root, tmp_path / "casd") for path in folder.rglob("*"))
    for data in (path.read_bytes() for path in kept if path.is_file() and not path.is_symlink()):
        assert not [secret for secret in (TOKEN, PASSWORD, LOGIN) if secret.encode() in data]


def test_netrc_gives_a_login_to_its_own_machine_only(ws, nginx):
    nginx.start(f'if ($http_authorization != "Basic {LOGIN}") {{ return 401; }}')
    ws.write(SHOWS_ITS_WORLD | {".bazelrc": f"build --remote_cache={nginx.url}/team/ --google_default_credentials"})
    netrc = Path(ws.env["HOME"], ".netrc")
    netrc.write_text(f"machine other.test login me password {PASSWORD}@\ndefault login me password {PASSWORD}@")
    assert (
        f"the remote cache {nginx.url}/team: it answered GET with 401 Unauthorized, so it is not used\n"
        "  minibuild ignores --google_default_credentials: it takes credentials from --remote_header or .netrc"
    ) in ws.run("test", "//:t").err
    netrc.write_text(f"machine 127.0.0.1 login me password {PASSWORD}@")
    assert ask(ws) == ["PASSED"] and list(nginx.root.glob("team/ac/*"))


def test_a_unix_socket(ws, casd):
    with tempfile.TemporaryDirectory() as folder:  # A test's own folder may be too long for a socket's path.
        casd.start(options=[f"--bind=unix:{folder}/socket"])
        assert ask(ws.write(SHOWS_ITS_WORLD), f"--remote_cache=unix://{folder}/socket") == ["PASSED"]
    assert list(casd.state.glob("actioncache/objects/*/*"))


def test_what_cannot_be_used_is_a_warning_in_a_file_and_an_error_when_typed(ws, nginx):
    address = f"http://me:a/{PASSWORD}@127.0.0.1:{nginx.port}?key={TOKEN}"
    flags = {
        "--remote_timeout=0": "--remote_timeout takes a time above 0 in seconds, or with ms, s, m, h or d, not '0'",
        f"--remote_header=clé={TOKEN}": "--remote_header takes NAME=value, in printable ASCII",
        f"--remote_cache={address}": "cannot read the address of --remote_cache",
    }
    ws.write(SHOWS_ITS_WORLD)
    for flag, problem in flags.items():
        error = ws.error("test", "//:t", flag, code=2)
        assert error.startswith(problem) and TOKEN not in error and PASSWORD not in error
    verdict, *warnings = ask(ws.write({".bazelrc": "build " + " ".join(flags)}))
    assert verdict == "PASSED" and all(map(str.endswith, warnings, flags.values())) and len(warnings) == len(flags)

    ws.write({".bazelrc": f"build --remote_cache={nginx.url} --remote_timeout=999999999d --tls_client_key=absent"})
    problem = "--tls_client_certificate and --tls_client_key go together"
    assert ask(ws) == ["PASSED", f"ignoring --remote_cache: {problem}"]
    assert ask(ws, "--tls_client_key=") == ["PASSED"] and list(nginx.root.glob("ac/*"))
