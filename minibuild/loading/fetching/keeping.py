"""Runs a repository rule or a module extension, unless all that its last run read is still the same."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from minibuild.cache.digest import Digest, hash_value
from minibuild.cache.records import Records
from minibuild.loading.calls import Host
from minibuild.loading.dependencies import EVERYTHING
from minibuild.loading.fetching.inputs import RuleInputs
from minibuild.loading.fetching.repository_cache import RepositoryCache
from minibuild.loading.sources import Sources

_FORMAT = 1
"""Of the record of a run. Raise it too when the same rule comes to yield other files."""


class Made(NamedTuple):
    root: str
    inputs: RuleInputs
    value: Any


def kept_or_made(
    author: Digest,
    key: object,
    host: Host,
    sources: Sources,
    fill: Callable[[str, RuleInputs], object],
    is_usable: Callable[[Any], bool] = lambda value: True,
) -> Made:
    """`key` covers the code and its arguments. `fill` fills a folder, and returns JSON that is kept with it.

    Each author has one result at a time, since the path of its folder never varies.
    """
    cache, runs = RepositoryCache(host.folder), Records(f"{host.folder}/runs")
    digest = hash_value((_FORMAT, key, sys.platform, os.uname().machine))

    def kept() -> Made | None:
        inputs, last = RuleInputs(host, sources), runs.read_json(author)
        if not last or last["key"] != digest or host.fetching.force or not is_usable(last["value"]):
            return None
        if not inputs.still_hold(last["inputs"]):
            return None
        root = cache.last_made(author)
        return Made(root, inputs, last["value"]) if root and os.path.basename(root) == last["tree"] else None

    def made() -> Made:
        runs.forget(author)
        inputs, values = RuleInputs(host, sources), []
        root = cache.by_content(author, lambda folder: values.append(fill(folder, inputs)))
        if inputs.is_complete:
            answers, tree = [*inputs.answers.items()], os.path.basename(root)
            runs.write_json(author, {"key": digest, "inputs": answers, "tree": tree, "value": values[0]})
        return Made(root, inputs, values[0])

    with cache.lock(author), sources.dependencies.scope(EVERYTHING):
        before = os.path.realpath(draft := cache.draft(author))
        result = kept() or made()
        # Another command line may make it anew, and the build state of this one must notice.
        if sources.probe("realpath", draft) != before:
            sources.forget_beneath(draft)
    return result
