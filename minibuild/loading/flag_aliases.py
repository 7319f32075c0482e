"""The short names that MODULE.bazel files give to build settings. They are read before there is a loader."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping

from minibuild.loading.folders import LOCAL_KINDS
from minibuild.loading.labels import MAIN
from minibuild.loading.module_file import ModuleFile
from minibuild.loading.repo_file import run_alone
from minibuild.loading.repository import Repository
from minibuild.loading.sources import Sources


def flag_aliases(root: str) -> dict[str, str]:
    """Gives those of the root module, which win, and of the modules in folders: no flag is worth a download."""
    sources = Sources()
    main = ModuleFile(Repository(MAIN, root, sources, {}), _run, with_dev_dependencies=True)
    aliases: dict[str, str] = {}
    for name, call in main.overrides.items():
        if call.kind in LOCAL_KINDS and isinstance(path := call.attrs.get("path"), str):
            repository = Repository(f"{name}+", os.path.normpath(os.path.join(root, path)), sources, {})
            aliases |= _as_the_root_writes(ModuleFile(repository, _run))
    return aliases | main.flag_aliases


def _as_the_root_writes(module: ModuleFile) -> Iterator[tuple[str, str]]:
    mapping = module.repository.mapping
    mapping |= {each.repo_name: f"{each.name}+" for each in module.dependencies if each.repo_name}
    mapping[module.repo_name] = module.repository.name
    for name, text in module.flag_aliases.items():
        label = module.repository.label(text)
        yield name, f"@@{label.repo_name}//{label.package}:{label.name}"


def _run(repository: Repository, path: str, functions: Mapping[str, object], context: object) -> None:
    run_alone(repository.read(path), repository.shown(path), functions, context)
