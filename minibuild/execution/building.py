"""One build action, from the cache or by running it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from minibuild.actions.artifacts import File, Spawn, Symlink
from minibuild.cache import files
from minibuild.cache.digest import Blob
from minibuild.cache.store import Store
from minibuild.errors import BuildError
from minibuild.execution.build_results import BuildResults
from minibuild.execution.commands import AS_LINK, HOME, PYTHON_BIN, SYSTEM_PATH, Command, Job, Outcome
from minibuild.execution.events import ActionLog
from minibuild.execution.inputs.contents import Content, Folder
from minibuild.execution.placement import place
from minibuild.execution.requirements import UNCACHEABLE, requirements_of
from minibuild.execution.settings import ExecutionSettings
from minibuild.execution.verdicts import abnormal_end
from minibuild.execution.work import Work


def start_spawn(work: Work, spawn: Spawn) -> None:
    work.when_built(
        spawn.inputs, spawn.location, lambda: _describe(work, spawn), lambda: work.spawn_ended(spawn, False), user=spawn
    )


def command_for(spawn: Spawn, settings: ExecutionSettings) -> Command:
    tools = spawn.host_tools
    path = ":".join([*(tools.path if tools else [PYTHON_BIN]), SYSTEM_PATH])
    env = {"PATH": path, "HOME": HOME, **(settings.action_env if spawn.takes_action_env else {}), **spawn.env}
    # The launcher makes the folder of each output, which with a closing slash is the output itself.
    outputs = tuple(file.path + "/" * file.is_directory + AS_LINK * file.is_symlink for file in spawn.outputs)
    outputs += (spawn.depfile,) if spawn.depfile else ()
    remote = None if tools else settings.remote_execution
    requirements = place(requirements_of(spawn.tags), spawn.tags, False, spawn.exec_properties, remote)
    return Command(spawn.inputs, spawn.argv, env, requirements, outputs=outputs, host_tools=tools)


def _describe(work: Work, spawn: Spawn) -> None:
    results = BuildResults(work, spawn, command_for(spawn, work.settings))
    results.after_looking_up(lambda: _build(work, spawn, results))


def _build(work: Work, spawn: Spawn, results: BuildResults) -> None:
    command, description = results.command, results.description
    cacheable = command.requirements.cacheable
    if not cacheable or work.is_volatile(spawn.inputs):
        work.volatile.add(spawn)
    stored = results.recall() if cacheable else None
    title = spawn.title
    work.account_for(
        title, description.key, description, not stored, None if cacheable else UNCACHEABLE, results.changes
    )
    if stored:
        _accept(work, spawn, stored.files)
        return

    def problem_with(outcome: Outcome) -> str | None:
        return abnormal_end(outcome.exit, command) or _missing_output(spawn, outcome.files)

    def give_up() -> None:
        work.outputs.discard(spawn.outputs)
        work.spawn_ended(spawn, False)

    def finish(outcome: Outcome) -> None:
        made = {name: blob for name, blob in outcome.files.items() if name.startswith("outputs/")}
        if os.path.getsize(log := work.cache.store.path(outcome.log)):
            work.emit(ActionLog(title, log))
        if problem := problem_with(outcome):
            hint = _undeclared_header(files.read(log)) if spawn.depfile else None
            work.fail(BuildError(f"{title} failed: {problem}", spawn.location, hint=hint))
            give_up()
            return
        if cacheable and outcome.inputs_unchanged:
            results.remember(made)
        work.history.record(title, outcome.exit.seconds)
        _accept(work, spawn, made)

    job = Job(title, command, False, 0, finish, lambda outcome: not problem_with(outcome), give_up=give_up)
    work.submit_build(spawn, job)


def _undeclared_header(log: bytes) -> str | None:
    """gcc and clang each have their wording."""
    if found := re.search(rb"fatal error: (?:(.+): No such file or directory|'(.+)' file not found)", log):
        header = os.fsdecode(found[1] or found[2])
        return f"a compile sees only declared headers: put {header} in srcs or hdrs, or its library in deps"
    return None


def _missing_output(spawn: Spawn, made: Mapping[str, Blob]) -> str | None:
    missing = [file for file in spawn.outputs if not file.is_directory and f"outputs/{file.path}" not in made]
    if not missing:
        return None
    kind = "link" if all(file.is_symlink for file in missing) else "file"
    return f"it did not make the {kind} {', '.join(file.short_path for file in missing)}"


def _accept(work: Work, spawn: Spawn, made: Mapping[str, Blob]) -> None:
    for file in spawn.outputs:
        work.contents.set_output(file, _content(file, made, work.cache.store))
    work.spawn_ended(spawn, True)


def _content(file: File, made: Mapping[str, Blob], store: Store) -> Content:
    name = f"outputs/{file.path}"
    if file.is_directory:
        inside = ((path[len(name) + 1 :], blob) for path, blob in made.items() if path.startswith(name + "/"))
        return Folder(tuple(sorted(inside)))
    return Symlink(os.fsdecode(files.read(store.path(made[name])))) if file.is_symlink else made[name]
