"""Module extensions that are written in Starlark. They are run to learn which repositories they declare."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol

from minibuild.cache.digest import Digest
from minibuild.errors import BuildError, did_you_mean
from minibuild.loading.attributes import Attribute, thawed
from minibuild.loading.calls import Call, Declarations, Host
from minibuild.loading.folders import has_files
from minibuild.loading.labels import MAIN, Label
from minibuild.loading.module_file import ExtensionUsage, ModuleFile
from minibuild.loading.module_graph import Extension, ModuleGraph
from minibuild.loading.opaque import Opaque
from minibuild.loading.repo_names import RepoMapping
from minibuild.loading.repository import Repository
from minibuild.starlark import Struct, Thread, Value, builtin, freeze, type_name


class TagClass(Value):
    type_name = "tag_class"

    def __init__(self, attributes: Mapping[str, object]) -> None:
        self._attributes = attributes

    def instance(self, call: Call) -> Struct:
        for name in call.attrs.keys() - self._attributes.keys():
            hint = did_you_mean(name, self._attributes)
            raise BuildError(f"{call.kind} has no attribute '{name}'", call.location, hint)
        values = {}
        for name, attribute in self._attributes.items():
            given = call.attrs.get(name)
            if not isinstance(attribute, Attribute):
                values[name] = attribute if given is None else given
            elif given is None and attribute.mandatory:
                raise BuildError(f"{call.kind} needs the attribute '{name}'", call.location)
            else:
                try:
                    values[name] = thawed(attribute.fallback if given is None else attribute.convert(given, call.label))
                except BuildError as error:
                    error.message = f"in attribute '{name}' of {call.kind}: {error.message}"
                    error.location = call.location
                    raise
        return Struct(values)


class ModuleExtension(Value):
    type_name = "ModuleExtension"

    def __init__(self, implementation: Any, tag_classes: Mapping[str, object], variables: list[str]) -> None:
        self.implementation = implementation
        self.variables = variables
        self._tag_classes = tag_classes

    def describe(self, module: ModuleFile, usages: list[ExtensionUsage], dev_tags: list[object]) -> Struct:
        """Returns an element of `module_ctx.modules`, and adds those of its tags that are for development."""
        tags: dict[str, Any] = {name: [] for name in self._tag_classes}
        order = {id(call): index for index, call in enumerate(module.declarations.calls)}
        for call, is_dev in sorted((tag for usage in usages for tag in usage.tags), key=lambda tag: order[id(tag[0])]):
            extension, _, name = call.kind.rpartition(".")
            if name not in tags:
                raise BuildError(f"{extension} has no tag '{name}'", call.location, did_you_mean(name, tags))
            tag_class = self._tag_classes[name]
            tags[name].append(tag_class.instance(call) if isinstance(tag_class, TagClass) else tag_class)
            dev_tags += tags[name][-1:] if is_dev else ()
        is_root = module.repository.name == MAIN
        return Struct(
            {"name": module.name, "version": module.version, "is_root": is_root, "tags": Struct(freeze(tags))}
        )


class BzlEvaluator(Protocol):
    repository_rules: list[Any]

    def hash_of_code(self, file: Label) -> Digest: ...
    def module(self, label: Label) -> Mapping[str, object]: ...
    def thread(self, context: object) -> Thread: ...


class Extensions:
    """Runs each extension at most once."""

    def __init__(
        self,
        graph: ModuleGraph,
        evaluator: BzlEvaluator,
        repository: Callable[[str], Repository],
        host: Callable[[], Host],
    ) -> None:
        self._graph = graph
        self._evaluator = evaluator
        self._repository = repository
        self._host = host
        self._results: dict[Extension, Declarations | BuildError] = {}

    @property
    def declarations(self) -> list[Declarations]:
        """Of the extensions that have run."""
        return [each for each in self._results.values() if isinstance(each, Declarations)]

    def declaration(self, extension: Extension, name: str) -> Call | None:
        """Returns the call that declares one of an extension's repositories, or None if minibuild cannot know it."""
        if extension.is_rule:
            if call := extension.call_for(name):
                declarations = Declarations(call.repository, call.location)
                self._evaluator.thread(declarations).call(self._load(extension), **call.attrs)
                return declarations.repositories.get(name, call._replace(rule=None))
            raise BuildError(f"no call of {extension.name} declares @{name}")
        declarations = self._declarations(extension)
        if name in declarations.repositories or not declarations.complete:
            return declarations.repositories.get(name)
        usages = (usage for each in extension.usages.values() for usage in each if name in usage.imports.values())
        place = next((usage.location for usage in usages), None)
        hint = did_you_mean(name, declarations.repositories) or "remove it from use_repo, or add the tag that makes it"
        raise BuildError(f"the extension {extension.name} declares no @{name}", place, hint)

    def _load(self, extension: Extension) -> object:
        try:
            return self._evaluator.module(extension.file)[extension.name]
        except KeyError:
            place = next(iter(extension.usages.values()))[0].location
            raise BuildError(f"{extension.file} does not define {extension.name}", place) from None

    def _declarations(self, extension: Extension) -> Declarations:
        if extension not in self._results:
            self._results[extension] = BuildError(f"the extension {extension.name} needs one of its own repositories")
            try:
                self._results[extension] = self._run(extension)
            except BuildError as error:
                self._results[extension] = error
        if isinstance(result := self._results[extension], BuildError):
            raise copy.copy(result)
        return result

    def _run(self, extension: Extension) -> Declarations:
        from minibuild.loading.module_context import ExtensionCode, Users, run_in_context

        graph, code = self._graph, self._load(extension)
        if isinstance(code, Opaque):
            declarations = Declarations(graph.root.repository)
            declarations.complete = False
            return declarations
        if not isinstance(code, ModuleExtension):
            problem = f"{extension.name} of {extension.file} is a {type_name(code)}, not a module extension"
            raise BuildError(problem, next(iter(extension.usages.values()))[0].location)
        # Few modules depend on the root, so none is downloaded to see whether it uses an extension of the root's.
        modules = graph.modules(fetch=extension.owner != MAIN and not extension.is_isolated)
        dev_tags: list[object] = []
        users = [code.describe(each, extension.usages[each], dev_tags) for each in modules if each in extension.usages]
        has_non_dev_use = any(usage.has_non_dev_use for usage in extension.usages.get(graph.root, ()))
        # Its repositories, and the labels in their attributes, see each other as well as what its module sees.
        home = copy.copy(self._repository(extension.owner))
        home.mapping = RepoMapping(home.mapping, graph.as_the_root_means)
        declarations = Declarations(home)
        run = partial(self._evaluator.thread(declarations).call, code.implementation)
        digest, rules = self._evaluator.hash_of_code(extension.file), self._evaluator.repository_rules
        run_in_context(
            extension,
            Users(users, dev_tags, has_non_dev_use),
            graph.root.repository,
            self._host(),
            ExtensionCode(run, digest, code.variables, rules),
            declarations,
        )
        # What minibuild carries out itself, such as pip_parse, declares more repositories in Bazel.
        declarations.complete &= all(map(has_files, declarations.calls))
        self._check(extension, declarations)
        names = (*declarations.repositories, *extension.replacements)
        home.mapping |= {name: graph.name_in(extension, name) for name in names}
        return declarations

    def _check(self, extension: Extension, declarations: Declarations) -> None:
        for call in declarations.calls:
            last = declarations.repositories.get(str(call.attrs.get("name")), call)
            if last is not call and not isinstance(call.rule, Opaque):
                problem = f"the extension {extension.name} declares @{call.attrs['name']} twice"
                raise BuildError(problem, last.location, "declare each name once, whichever modules ask for it")
        for name, (_, must_exist, location) in extension.replacements.items():
            if must_exist and name not in declarations.repositories and declarations.complete:
                hint = did_you_mean(name, declarations.repositories) or "inject_repo adds a repository"
                raise BuildError(f"the extension {extension.name} declares no @{name} to override", location, hint)
            if not must_exist and name in declarations.repositories:
                problem = f"the extension {extension.name} declares @{name} itself"
                raise BuildError(problem, location, "override_repo replaces a repository")


@builtin
def module_extension(
    implementation: object,
    *,
    tag_classes: dict[str, object] | None = None,
    doc: str | None = None,
    environ: object = (),
    os_dependent: bool = False,
    arch_dependent: bool = False,
    facts_version: int = 0,
) -> object:
    """The last three say when Bazel may reuse a locked result. Here a result never leaves its machine."""
    variables = [name for name in environ if isinstance(name, str)] if isinstance(environ, (list, tuple)) else []
    return ModuleExtension(implementation, tag_classes or {}, variables)


@builtin
def tag_class(attrs: dict[str, object] | None = None, *, doc: str | None = None) -> TagClass:
    return TagClass(attrs or {})
