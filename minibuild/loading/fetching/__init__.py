"""Repositories whose files come from elsewhere: an archive, a git remote, or a rule written in Starlark.

`recipes` reads a call, `repository_cache` finds or stores the folder that it describes, and `making` fills that folder.
Only the first two are imported when the folder is there already.
"""

from __future__ import annotations

import errno

from minibuild.errors import BuildError, MachineError, MinibuildError
from minibuild.loading.calls import Call, Host
from minibuild.loading.fetching.recipes import read_recipe
from minibuild.loading.fetching.repository_cache import RepositoryCache
from minibuild.loading.fetching.rule import RepositoryRule, repository_rule

__all__ = ["RepositoryRule", "materialise", "repository_rule"]


def materialise(call: Call, host: Host) -> str:
    """Returns the folder of the repository that a call declares, making it if need be."""
    try:
        return call.rule.run(call, host) if isinstance(call.rule, RepositoryRule) else _fetch(call, host)
    except MinibuildError as error:
        error.location = error.location or call.location
        raise
    except OSError as error:
        kind = MachineError if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS) else BuildError
        place = f": {error.filename}" if error.filename else ""
        raise kind(f"cannot make @{call.attrs['name']}: {error.strerror or error}{place}", call.location) from None


def _is_pinned(call: Call) -> bool:
    return any(map(call.attrs.get, ("commit", "integrity", "sha256")))


def _fetch(call: Call, host: Host) -> str:
    recipe = read_recipe(call, host)

    def fill(folder: str) -> None:
        from minibuild.loading.fetching.making import make

        make(recipe, str(call.attrs["name"]), folder, host)

    anew = host.fetching.force and not host.fetching.only_configure and not _is_pinned(call)
    return RepositoryCache(host.folder).get(recipe.key, fill, anew)
