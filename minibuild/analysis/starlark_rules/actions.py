"""`ctx.actions`: declares files, and says how each is made."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence

from minibuild.actions.artifacts import Copy, Executable, File, Origin, Symlink, Text
from minibuild.actions.depsets import union
from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import checked_depset
from minibuild.analysis.starlark_rules.args import Args, TemplateDict, known_text
from minibuild.errors import BuildError
from minibuild.loading.labels import join
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Builtin, Depset, Value, method

Files = Sequence[File] | Depset[object]
Tools = Sequence[File | Executable | Depset[object]] | Depset[object]


class Actions(Value):
    """As in Bazel, every file that an action makes is executable, whatever `is_executable` says."""

    type_name = "actions"

    def __init__(
        self,
        context: RuleContext,
        programs: Callable[[], Mapping[File, Executable]],
        checked_group: Callable[[str], str],
    ) -> None:
        self._open: RuleContext | None = context
        self._checked_group = checked_group
        self._programs = programs

    def close(self) -> None:
        self._open = None

    @property
    def _context(self) -> RuleContext:
        if self._open is None:
            raise BuildError("these actions belong to a target whose analysis has ended")
        return self._open

    @method
    def declare_file(self, filename: str, *, sibling: File | None = None) -> File:
        return self._context.declare_file(self._name(filename, sibling))

    @method
    def declare_directory(self, filename: str, *, sibling: File | None = None) -> File:
        return self._context.declare_file(self._name(filename, sibling), is_directory=True)

    @method
    def declare_symlink(self, filename: str, *, sibling: File | None = None) -> File:
        return self._context.declare_file(self._name(filename, sibling), is_symlink=True)

    @method
    def args(self) -> Args:
        return Args()

    @method
    def template_dict(self) -> TemplateDict:
        return TemplateDict()

    @method
    def do_nothing(self, *, mnemonic: str, inputs: Files = ()) -> None:
        """It has no outputs, so nothing could ever ask for it."""

    @method
    def write(
        self, output: File, content: str | Args, is_executable: bool = False, *, mnemonic: str | None = None
    ) -> None:
        text = content.file_content() if isinstance(content, Args) else known_text(content)
        self._produce_file(output, Text(text, executable=True))

    @method
    def expand_template(
        self,
        *,
        template: File,
        output: File,
        substitutions: Mapping[str, str] = {},
        is_executable: bool = False,
        computed_substitutions: TemplateDict | None = None,
    ) -> None:
        if template.is_directory or template.is_symlink:
            raise BuildError(f"the template {template.short_path} is a {'link' if template.is_symlink else 'folder'}")
        pairs = [*substitutions.items(), *(computed_substitutions.pairs if computed_substitutions else ())]
        self._produce_file(output, Copy(template, True, tuple((old, known_text(new)) for old, new in pairs)))

    @method
    def symlink(
        self,
        *,
        output: File,
        target_file: File | None = None,
        target_path: str | None = None,
        is_executable: bool = False,
        progress_message: str | None = None,
        target_type: str | None = None,
    ) -> None:
        if (target_file is None) == (target_path is None):
            raise BuildError("symlink() needs exactly one of target_file and target_path")
        if output.is_symlink != (target_file is None):
            wanted = "declare_symlink" if target_file is None else "declare_file or declare_directory"
            given = "target_path" if target_file is None else "target_file"
            raise BuildError(f"{output.short_path} cannot have a {given}", hint=f"declare it with {wanted}")
        if target_file is None:
            if not (path := known_text(target_path or "")) or "\0" in path:
                raise BuildError(f"the target_path of {output.short_path} must be a path")
            self._context.produce(output, Symlink(posixpath.normpath(path)))  # Bazel tidies it too.
            return
        if target_file.is_symlink:
            problem = f"minibuild cannot follow the link {target_file.short_path} to make {output.short_path}"
            raise Unsupported(problem, hint="declare it with declare_symlink, and give it a target_path")
        if output.is_directory != target_file.is_directory:
            raise BuildError(f"{output.short_path} and {target_file.short_path} must both be files, or both folders")
        self._context.produce(output, Copy(target_file, is_executable))

    @method
    def run(self, *, executable: File | Executable | str, **options: object) -> None:
        if isinstance(executable, str):
            _spawn(self, ["/usr/bin/env", "--", executable], (), **options)
        else:
            file = executable.executable if isinstance(executable, Executable) else executable
            _spawn(self, [file.path if "/" in file.path else f"./{file.path}"], (executable,), **options)

    @method
    def run_shell(self, *, command: str, **options: object) -> None:
        outputs = options.get("outputs")
        first = outputs[0] if isinstance(outputs, Sequence) and outputs else None
        name = f"{self._name(first.basename, first)}.run_shell.sh" if isinstance(first, File) else "run_shell.sh"
        argv, script = self._context.shell_command(known_text(command), name)
        # After -c, the first argument is $0.
        _spawn(self, argv if script else [*argv, ""], script, **options)

    def _spawn(
        self,
        start: Sequence[str],
        needs: Sequence[File | Executable],
        /,
        *,
        outputs: Sequence[File],
        inputs: Files = (),
        tools: Tools = (),
        arguments: Sequence[str | Args] = (),
        mnemonic: str | None = None,
        env: Mapping[str, str] | None = None,
        execution_requirements: Mapping[str, str] | None = None,
        input_manifests: Sequence[Executable] | None = None,
        exec_group: str | None = None,
        use_default_shell_env: bool = False,
        # These steer Bazel's display, scheduling and choice of platform.
        progress_message: object = None,
        unused_inputs_list: object = None,
        shadowed_action: object = None,
        resource_set: object = None,
        toolchain: object = None,
    ) -> None:
        """The parameters that `run` and `run_shell` share."""
        if not outputs:
            raise BuildError("an action needs at least one output")
        all_tools = [*needs, *_flattened([tools] if isinstance(tools, Depset) else tools), *(input_manifests or ())]
        known = self._programs()
        programs = [known.get(tool) if isinstance(tool, File) else tool for tool in all_tools]
        files = [tool for tool in all_tools if isinstance(tool, File)]
        argv = list(start)
        for position, argument in enumerate(arguments):
            if isinstance(argument, str):
                argv.append(argument)
            elif argument.wants_file():
                name = f"{self._name(outputs[0].basename, outputs[0])}-{position}.params"
                files.append(self._context.declare_file(name, Text(argument.file_content())))
                argv += argument.words_with_file(files[-1].path)
            else:
                argv += argument.words()
        self._context.spawn(
            mnemonic or "Action",
            [known_text(word) for word in argv],
            union(files, [checked_depset(inputs, File, "inputs")]),
            [program for program in programs if program],
            outputs,
            {name: known_text(value) for name, value in (env or {}).items()},
            list(execution_requirements or ()),
            "" if exec_group is None else self._checked_group(exec_group),
            takes_action_env=use_default_shell_env,
        )

    def _name(self, filename: str, sibling: File | None) -> str:
        """Returns the name of an output within its package."""
        name = posixpath.normpath(known_text(filename)) if filename else ""
        if sibling is None:
            return name
        package = self._context.label.package
        path = join(posixpath.dirname(sibling.runfiles_path.partition("/")[2]), name)
        if package and not path.startswith(package + "/"):
            raise BuildError(f"the output {path} would lie outside the package")
        return path.removeprefix(package + "/")

    def _produce_file(self, output: File, origin: Origin) -> None:
        if output.is_directory:
            raise BuildError(f"{output.short_path} is a folder, and only a command can fill it")
        if output.is_symlink:
            raise BuildError(f"{output.short_path} is declared as a link", hint="make it with ctx.actions.symlink")
        self._context.produce(output, origin)


_spawn = Builtin("run", Actions._spawn)
"""Checks the types of the options, which pass through `run` and `run_shell` unseen."""


def _flattened(tools: Iterable[File | Executable | Depset[object]]) -> Iterable[File | Executable]:
    for tool in tools:
        if not isinstance(tool, Depset):
            yield tool
        elif isinstance(tool.sample, Executable):
            yield from checked_depset(tool, Executable, "tools").to_list()
        else:
            yield from checked_depset(tool, File, "tools").to_list()
