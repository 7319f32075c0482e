"""What a rule's implementation works with: its attributes, its analysed dependencies, and its outputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from minibuild.analysis.actions import Executable, File, Inputs, Origin, Spawn
from minibuild.analysis.depsets import union
from minibuild.analysis.providers import AnalysedTarget
from minibuild.analysis.runfiles import Runfiles, merge_runfiles
from minibuild.errors import BuildError
from minibuild.loading.attributes import Role
from minibuild.loading.labels import Label, checked_name, join
from minibuild.loading.targets import Rule
from minibuild.starlark import Depset

if TYPE_CHECKING:
    from minibuild.analysis.analyser import Analyser


class RuleContext:
    def __init__(
        self, analyser: Analyser, rule: Rule, chosen: Mapping[str, object], dependencies: Mapping[Label, AnalysedTarget]
    ) -> None:
        self.analyser = analyser
        self.configuration = analyser.configuration
        self.rule = rule
        self.label = rule.label
        self.dependencies = dependencies
        """By the label that the rule wrote, which for an alias is not the target's own."""
        self.declared: list[File] = []
        self.outputs = {label: self.declare_file(label.name) for label in rule.labels(Role.OUTPUT)}
        self._chosen = chosen

    def attr(self, name: str) -> Any:
        """Returns an attribute's value, with its selects decided."""
        return self._chosen[name] if name in self._chosen else self.rule.get(name)

    def labels(self, name: str) -> Iterable[Label]:
        return self.rule.rule_class.attributes[name].type.labels(self.attr(name))

    def targets(self, name: str) -> list[AnalysedTarget]:
        return [self.dependencies[label] for label in self.labels(name)]

    def files(self, name: str) -> list[File]:
        """Returns the files that an attribute's targets stand for, less those of a kind that it does not take."""
        allowed = self.rule.rule_class.attributes[name].allow_files
        files = dict.fromkeys(file for target in self.targets(name) for file in target.files.to_list())
        return [f for f in files if isinstance(allowed, bool) or f.is_directory or f.path.endswith(allowed)]

    def all_labels(self) -> Iterator[tuple[str, Label]]:
        """Yields each dependency with the name of its attribute."""
        for name, attribute in self.rule.rule_class.attributes.items():
            if attribute.type.role is Role.DEPENDENCY:
                yield from ((name, label) for label in self.labels(name))

    def runfiles(
        self, files: Iterable[File], code: Sequence[AnalysedTarget], data: Sequence[AnalysedTarget]
    ) -> Runfiles:
        """The usual runfiles: `files`, what `code` needs to run, and `data` with what that needs."""
        return merge_runfiles(files, [target.runfiles for target in (*code, *data)], [t.files for t in data])

    def declare_file(self, name: str, origin: Origin | None = None, is_directory: bool = False) -> File:
        """Names a generated file of this package."""
        path = join(self.label.package, checked_name(name))
        analyser = self.analyser
        file = File(self.label, path, self.configuration.bin_folder, analyser.workspace_name, origin, is_directory)
        owner = analyser.output_owners.setdefault(file.path, self.label)
        if owner is not self.label:
            raise BuildError(f"{owner} also makes the file {file.short_path}", hint="rename one of the two outputs")
        self.declared.append(file)
        return file

    def produce(self, file: File, origin: Origin) -> None:
        if file.owner is not self.label or file.is_source:
            raise BuildError(f"{file.short_path} cannot be an output, since this rule did not declare it")
        if file.origin is not None:
            raise BuildError(f"two actions make {file.short_path}")
        file.origin = origin

    def spawn(
        self,
        mnemonic: str,
        argv: Sequence[str],
        inputs: Depset[File],
        tools: Sequence[Executable],
        outputs: Sequence[File],
        env: Mapping[str, str] = {},
        tags: Sequence[str] = (),
    ) -> None:
        tree = Inputs(
            union([tool.executable for tool in tools], [inputs]),
            tuple((tool.executable.path + ".runfiles", tool.runfiles) for tool in dict.fromkeys(tools)),
        )
        all_tags = (*self.rule.tags, *tags)
        action = Spawn(self.label, self.rule.location, mnemonic, tuple(argv), env, tree, tuple(outputs), all_tags)
        for output in outputs:
            self.produce(output, action)
