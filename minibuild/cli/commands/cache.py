"""`minibuild cache`."""

from __future__ import annotations

import os
from collections.abc import Iterator

from minibuild.cache import eviction, layout, temporaries
from minibuild.cli.options.parser import Arguments
from minibuild.errors import ExitCode, UsageError
from minibuild.loading.root import enclosing_root
from minibuild.report.console import Console
from minibuild.report.summary import counted, in_units


def main(arguments: Arguments, console: Console) -> int:
    if arguments.words not in (["stats"], ["gc"]):
        raise UsageError("'cache' takes one word, stats or gc", hint="see: minibuild help cache")
    options = arguments.options
    roots = [layout.versioned(layout.default_folder(os.environ))]
    if options.disk_cache:
        roots.append(layout.disk_cache_root(options.disk_cache, enclosing_root() or os.getcwd()))
    for root in roots:
        lines = _stats if arguments.words == ["stats"] else _collect
        console.result("\n".join(lines(root, options.cache_limit)))
    return ExitCode.SUCCESS


def _stats(root: str, limit: int) -> Iterator[str]:
    entries = eviction.survey(root)
    yield f"{root}: {in_units(sum(entry.size for entry in entries))} of {in_units(limit)}"
    for kind in eviction.KINDS:
        if sizes := [entry.size for entry in entries if entry.kind == kind]:
            yield f"  {kind:14}{len(sizes):9,}{in_units(sum(sizes)):>12}"


def _collect(root: str, limit: int) -> Iterator[str]:
    temporaries.remove_abandoned()
    done = eviction.evict(root, limit)
    assert done
    freed = in_units(sum(entry.size for entry in done.removed))
    yield f"{root}: removed {counted(len(done.removed), 'item')} ({freed}), leaving {in_units(done.size)}"
    if done.size > limit:
        yield "  Running commands use the rest."
