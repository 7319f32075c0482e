"""The parts of the host that every program may see. Namespaces mount them, and Landlock allows them."""

from __future__ import annotations

import fnmatch
import functools
import os

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")

RESOLVER_FILES = ("/etc/resolv.conf", "/etc/host.conf")

# A list of what is safe, never of what is secret: /etc also holds keys, and passwords in pip.conf and the like.
_PATTERNS = {
    "/": "usr bin sbin lib lib32 lib64 libx32",
    "/nix": "store",
    "/etc": """
        alternatives ld.so.cache ld.so.conf ld.so.conf.d ld-musl-*.path
        localtime timezone locale.alias terminfo fonts mime.types magic shells
        os-release lsb-release debian_version protocols services gai.conf
        ca-certificates crypto-policies python3* perl java java-*
    """,
    "/etc/ssl": "certs cert.pem openssl.cnf",
    "/etc/pki": "ca-trust",
    "/etc/pki/tls": "certs cert.pem openssl.cnf",
    # Numerical libraries size their thread pools and caches by these.
    "/sys/devices/system": "cpu node",
}


@functools.lru_cache(maxsize=None)
def readable() -> dict[str, str]:
    """Maps each system file and folder that this host has to the place where it really lies."""
    found = {}
    for folder, patterns in _PATTERNS.items():
        try:
            names = os.listdir(folder)
        except OSError:
            continue
        for pattern in patterns.split():
            for name in fnmatch.filter(names, pattern) if "*" in pattern else [pattern]:
                path = os.path.join(folder, name)
                if os.path.exists(path):
                    found[path] = os.path.realpath(path)
    return found


def is_inside(path: str, folder: str) -> bool:
    """Whether `path` lies below `folder`. No folder is inside itself."""
    return path != folder and path.startswith(folder.rstrip("/") + "/")
