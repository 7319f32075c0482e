"""Tells uv where to find distributions: as the workspace says, else as the user's uv or pip settings do."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from minibuild.errors import BuildError
from minibuild.python.locks import ONLY_INDEX, Option, local_path

# A workspace that spells out the default index does not mean to keep its users from their mirror.
_DEFAULT_INDEX = re.compile(r"https://pypi\.(python\.)?org/simple/?")
_VARIABLES = {"cert": "SSL_CERT_FILE", "client-cert": "SSL_CLIENT_CERT", "proxy": "ALL_PROXY"}
_PLACES = ("UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "UV_INDEX", "UV_INDEX_URL")
_LISTS = ("extra-index-url", "find-links", "trusted-host")


def is_default_index(url: str) -> bool:
    return _DEFAULT_INDEX.fullmatch(url) is not None


def uv_settings(options: Sequence[Option], environ: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Returns uv's arguments and its environment. Indexes go in the latter, since their URLs may hold passwords."""
    env, pip = dict(environ), _pip_settings(environ)
    env |= {variable: pip[name] for name, variable in _VARIABLES.items() if name in pip and variable not in env}
    env.setdefault("UV_INDEX_STRATEGY", "unsafe-best-match")  # As pip does, which the lock was written for.
    if "index-url" in pip and "UV_DEFAULT_INDEX" not in env:
        env.setdefault("UV_INDEX_URL", pip["index-url"])

    inherited = [(name, value) for name in _LISTS for value in pip.get(name, "").split()]
    if pip.get("no-index", "").lower() in ("1", "on", "true", "yes"):
        inherited.append(("no-index", ""))
    arguments: list[str] = []
    only = None
    for name, written in (*options, *inherited):
        value = re.sub(r"\$\{(\w+)\}", lambda match: environ.get(match[1], match[0]), written)
        if name == ONLY_INDEX:
            only = value
        elif name == "index-url":
            if not is_default_index(value):
                env.pop("UV_DEFAULT_INDEX", None)
                env["UV_INDEX_URL"] = value
        elif name == "extra-index-url":
            if _is_there(value) and not is_default_index(value):
                env["UV_EXTRA_INDEX_URL"] = f"{env.get('UV_EXTRA_INDEX_URL', '')} {value}".strip()
        elif name == "find-links":
            if _is_there(value):
                arguments.append(f"--find-links={value if ':' in value else os.path.abspath(value)}")
        else:
            arguments.append(f"--{name}={value}" if value else f"--{name}")
    if only:
        arguments = [each for each in arguments if not each.startswith(("--find-links", "--no-index"))]
        env = {name: value for name, value in env.items() if name not in _PLACES}
        env |= {"UV_INDEX": only, "UV_DEFAULT_INDEX": only, "UV_INDEX_STRATEGY": "first-index"}
    return list(dict.fromkeys(arguments)), env


def local_places(options: Sequence[Option], environ: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """Returns those of uv's folders of wheels, and those of its indexes, that are on this machine."""
    arguments, env = uv_settings(options, environ)
    flat = [each.partition("=")[2] for each in arguments if each.startswith("--find-links=")]
    flat += env.get("UV_FIND_LINKS", "").split(",")
    indexes = [url for name in _PLACES if name != "UV_FIND_LINKS" for url in env.get(name, "").split()]
    return list(filter(None, map(local_path, flat))), list(filter(None, map(local_path, indexes)))


def _is_there(place: str) -> bool:
    """pip passes over a local folder that is missing, and uv would stop at it."""
    path = local_path(place)
    return path is None or os.path.exists(path)


def _pip_settings(environ: Mapping[str, str]) -> dict[str, str]:
    import configparser

    parser = configparser.RawConfigParser(strict=False)
    for path in _pip_files(environ):
        try:
            parser.read(path)
        except (configparser.Error, UnicodeError):
            raise BuildError(f"pip's settings in {path} are not an INI file") from None
    found = [item for section in ("global", "install") if section in parser for item in parser.items(section)]
    found += [(name[4:], value) for name, value in environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in found if value}


def _pip_files(environ: Mapping[str, str]) -> Iterator[str]:
    """Yields the files that pip reads, the weakest first."""
    chosen = environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return
    from platformdirs.unix import Unix

    folders = Unix("pip", multipath=True)
    yield from (f"{folder}/pip.conf" for folder in folders.site_config_dir.split(os.pathsep))
    yield "/etc/pip.conf"
    if not (chosen and os.path.exists(chosen)):
        yield os.path.expanduser("~/.pip/pip.conf")
        with suppress(RuntimeError):  # The user has no home.
            yield f"{folders.user_config_dir}/pip.conf"
    if active := environ.get("VIRTUAL_ENV"):
        yield f"{active}/pip.conf"
    if chosen:
        yield chosen
