"""cc_library, cc_import, cc_binary and cc_test."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from functools import partial

from minibuild.actions.artifacts import Executable, File, Runfiles, merge_runfiles
from minibuild.actions.depsets import union
from minibuild.analysis.context import RuleContext
from minibuild.analysis.expansion import Expander
from minibuild.analysis.providers import AnalysedTarget, Info, OutputGroupInfo, Provider, RunEnvironmentInfo
from minibuild.builtins.cc.availability import require_buildable
from minibuild.builtins.cc.compiling import HEADERS, SOURCES, Compilation, compile_all
from minibuild.builtins.cc.current import make_variables
from minibuild.builtins.cc.info import (
    CcInfo,
    CompilationContext,
    LibraryToLink,
    LinkerInput,
    LinkingContext,
    compilation_contexts,
    linking_contexts,
    merge_linking,
)
from minibuild.builtins.cc.linking import (
    ARCHIVE,
    SHARED_LIBRARY,
    library_name,
    link_program,
    make_library,
    precompiled_libraries,
)
from minibuild.builtins.cc.sharing import for_any_python
from minibuild.builtins.cc.toolchain import Toolchain
from minibuild.builtins.general import DATA, ENVIRONMENT, run_environment
from minibuild.errors import BuildError
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute
from minibuild.loading.rule_class import RuleClass
from minibuild.loading.targets import Rule
from minibuild.loading.unsupported import Unsupported

_LINKER_SCRIPTS = (".ld", ".lds", ".ldscript")
_REFUSED = {
    "linkstamp": "minibuild does not stamp programs, as linkstamp asks",
    "module_interfaces": "minibuild does not compile C++20 modules",
    "nocopts": "minibuild does not take flags away, as nocopts asks",
    "reexport_deps": "minibuild lacks the attribute reexport_deps",
}


class _Target:
    """The attributes of one target, read and expanded. One that its rule lacks is empty."""

    def __init__(self, context: RuleContext) -> None:
        self.context = context
        self.toolchain = Toolchain(context, context.features)
        self._has = context.rule.rule_class.attributes.__contains__
        self._expander = Expander(context, variables=make_variables(context))
        for name, reason in _REFUSED.items():
            if self._has(name) and context.attr(name):
                raise Unsupported(reason)
        self.srcs = self.files("srcs")
        self.deps = [each for name in ("deps", "malloc", "link_extra_lib") for each in self.targets(name)]
        self.private_deps = self.targets("implementation_deps")
        self.link_flags = self.words("linkopts")
        scripts = [file for each in self.deps if CcInfo not in each for file in each.files.to_list()]
        self.link_inputs = (*self.files("additional_linker_inputs"), *scripts)

    def targets(self, name: str) -> list[AnalysedTarget]:
        return self.context.targets(name) if self._has(name) else []

    def files(self, name: str) -> list[File]:
        return self.context.files(name) if self._has(name) else []

    def words(self, name: str) -> tuple[str, ...]:
        texts = self.context.attr(name) if self._has(name) else ()
        if name.endswith("opts") and name != "linkopts" and self.toolchain.has("no_copts_tokenization"):
            return tuple(self._expander.expand(text, name) for text in texts)
        return self._expander.words(texts, name)

    def compile(self) -> tuple[CompilationContext, list[File]]:
        """Returns what its users compile with, and its objects, with those that came compiled."""
        context = self.context
        self._check_sources()
        prefixes = {name: context.attr(name) for name in ("include_prefix", "strip_include_prefix") if self._has(name)}
        what = Compilation(
            context.label.name,
            sources=[file for file in self.srcs if file.extension in SOURCES or file.is_directory],
            public_headers=self.files("hdrs"),
            private_headers=[file for file in self.srcs if file.extension in HEADERS],
            textual_headers=self.files("textual_hdrs"),
            additional_inputs=self.files("additional_compiler_inputs"),
            deps=compilation_contexts(self.deps),
            implementation_deps=compilation_contexts(self.private_deps),
            system_includes=list(self._folders("includes")),
            defines=list(self._defines("defines")),
            local_defines=[*self._defines("local_defines"), f'BAZEL_CURRENT_REPOSITORY="{context.label.repo_name}"'],
            copts=[*(f"-I{folder}" for folder in self._folders("local_includes")), *self.words("copts")],
            conlyopts=self.words("conlyopts"),
            cxxopts=self.words("cxxopts"),
            **prefixes,
        )
        offered, outputs = compile_all(self.toolchain, what)
        return offered, [*outputs.files, *(file for file in self.srcs if file.extension == "o")]

    def linking(self, libraries: Sequence[LibraryToLink]) -> LinkingContext:
        own = LinkerInput(self.context.label, tuple(libraries), self.link_flags, self.link_inputs)
        is_needed = libraries or self.link_flags or self.link_inputs
        return merge_linking([own] if is_needed else [], linking_contexts([*self.deps, *self.private_deps]))

    def runfiles(self, files: Sequence[File]) -> Runfiles:
        code = [*self.deps, *self.private_deps, *self.targets("srcs")]
        return self.context.runfiles(files, code, self.targets("data"))

    def _check_sources(self) -> None:
        """A rule may bring other files along, but a file that is named must be of use."""
        named = (each.files.direct[0] for each in self.targets("srcs") if not isinstance(each.target, Rule))
        for file in named:
            is_library = ARCHIVE.fullmatch(file.path) or SHARED_LIBRARY.fullmatch(file.path)
            if not (file.extension in (*SOURCES, *HEADERS, "o") or is_library or file.is_directory):
                problem = f"in attribute 'srcs': {file.short_path} is no source, header, object or library"
                raise BuildError(problem, hint="move it to textual_hdrs, additional_compiler_inputs or data")

    def _defines(self, name: str) -> Iterator[str]:
        for text in self.context.attr(name) if self._has(name) else ():
            if len(words := self._expander.words([text], name)) != 1:
                problem = f"in attribute '{name}': {text!r} is {len(words)} words, and must be one"
                raise BuildError(problem, hint="give each macro its own entry, and quote a value that has a space")
            yield words[0]

    def _folders(self, name: str) -> Iterator[str]:
        """Yields each folder among the sources, and among the generated files."""
        context, label = self.context, self.context.label
        for text in context.attr(name) if self._has(name) else ():
            if (entry := self._expander.expand(text, name)).startswith("/"):
                warning = f"in attribute '{name}' of {label}: ignoring the absolute path '{entry}'"
                context.environment.loader.messages.warn(context.rule.location, warning)
                continue
            folder = posixpath.normpath(posixpath.join(label.workspace_root, label.package, entry))
            if f"{folder}/".startswith("../"):
                hint = "write a path that is relative to the package, and stays in the workspace"
                raise BuildError(f"in attribute '{name}': '{entry}' leads out of the workspace", hint=hint)
            yield from (folder, posixpath.normpath(f"{context.bin_folder}/{folder}"))


def _library(context: RuleContext) -> AnalysedTarget:
    if shared := for_any_python(context):
        return shared
    target, alwayslink = _Target(context), context.attr("alwayslink")
    offered, objects = target.compile()
    libraries, files = precompiled_libraries(target.srcs, alwayslink), []
    if objects:
        own = make_library(
            *(target.toolchain, context.label.name, objects, target.link_flags, target.link_inputs),
            alwayslink=alwayslink,
            dynamic=not context.attr("linkstatic"),
        )
        libraries.insert(0, own)
        files = [file for file in (own.pic_static_library, own.dynamic_library) if file]
    providers = _providers(offered, target.linking(libraries), objects)
    return AnalysedTarget(context.rule, union(files, ()), target.runfiles(_only_shared(libraries)), None, providers)


def _import(context: RuleContext) -> AnalysedTarget:
    target, alwayslink = _Target(context), context.attr("alwayslink")
    static, pic, shared, interface = (next(iter(target.files(name)), None) for name in _IMPORTED)
    if context.attr("system_provided") and shared:
        raise BuildError("it is system_provided, and yet has a shared_library", hint="make that the interface_library")
    if interface and not shared and not context.attr("system_provided"):
        raise BuildError("it has an interface_library alone", hint="set shared_library, or system_provided = True")
    if (objects := target.files("pic_objects") or target.files("objects")) and not (static or pic):
        made = make_library(target.toolchain, context.label.name, objects, (), (), alwayslink=alwayslink, dynamic=False)
        pic = made.pic_static_library
    has_library = static or pic or shared or interface
    libraries = [LibraryToLink(static, pic, shared, interface, alwayslink, tuple(objects))] if has_library else []
    providers = _providers(target.compile()[0], target.linking(libraries), ())
    return AnalysedTarget(context.rule, runfiles=target.runfiles(_only_shared(libraries)), providers=providers)


def _program(context: RuleContext) -> AnalysedTarget:
    target, name, is_shared = _Target(context), context.label.name, context.attr("linkshared")
    offered, objects = target.compile()
    output = context.declare_file(
        library_name(name, ".so") if is_shared and not SHARED_LIBRARY.fullmatch(name) else name
    )
    mode = (context.configuration.flag("dynamic_mode") or ("default",))[-1].lower()
    is_static = mode == "off" or (mode != "fully" and context.attr("linkstatic"))
    loaded = link_program(
        *(target.toolchain, output, objects, target.linking(precompiled_libraries(target.srcs, False))),
        is_shared=is_shared,
        prefers_static=is_static or target.toolchain.has("fully_static_link") or "-static" in target.link_flags,
    )
    runfiles = merge_runfiles((), [target.runfiles(()), loaded])
    providers = _providers(offered, LinkingContext(), objects) | {RunEnvironmentInfo: run_environment(context)}
    return AnalysedTarget(context.rule, union([output], ()), runfiles, Executable(output, runfiles), providers)


def _providers(offered: CompilationContext, linking: LinkingContext, objects: Sequence[File]) -> dict[Provider, Info]:
    return {
        CcInfo: CcInfo.instance({"compilation_context": offered, "linking_context": linking}),
        OutputGroupInfo: OutputGroupInfo.instance({"compilation_outputs": union(objects, ())}),
    }


def _only_shared(libraries: Sequence[LibraryToLink]) -> list[File]:
    return [
        each.dynamic_library
        for each in libraries
        if each.dynamic_library and not (each.static_library or each.pic_static_library)
    ]


_IMPORTED = ("static_library", "pic_static_library", "shared_library", "interface_library")
_WORDS, _SWITCH, _ON = Attribute(types.STRING_LIST), Attribute(types.BOOL), Attribute(types.BOOL, True)
_DEPS = Attribute(types.LABEL_LIST, allow_files=_LINKER_SCRIPTS, providers=((CcInfo,),))
_EVERY = {"data": DATA, "deps": _DEPS, **dict.fromkeys(("defines", "includes", "linkopts"), _WORDS)}
_OFFERING = {
    **dict.fromkeys(("hdrs", "textual_hdrs"), DATA),
    **dict.fromkeys(("include_prefix", "strip_include_prefix"), Attribute(types.STRING)),
    "alwayslink": _SWITCH,
}
_COMPILING = {
    **_EVERY,
    **dict.fromkeys(("srcs", "additional_compiler_inputs", "additional_linker_inputs"), DATA),
    **dict.fromkeys(("conlyopts", "copts", "cxxopts", "local_defines", "local_includes"), _WORDS),
    "module_interfaces": Attribute(types.LABEL_LIST, allow_files=True, analysed=False),
    # The first is for Windows, and Bazel ignores the second too.
    **dict.fromkeys(("win_def_file", "hdrs_check"), Attribute(types.ANY)),
}
_LIBRARY = {
    **_COMPILING,
    **_OFFERING,
    "implementation_deps": _DEPS,
    "linkstamp": Attribute(types.LABEL, allow_files=True, analysed=False),
    "linkstatic": _SWITCH,
}
_IMPORT = {
    **_EVERY,
    **_OFFERING,
    **dict.fromkeys(_IMPORTED, Attribute(types.LABEL, allow_files=True, single_file=True)),
    **dict.fromkeys(("objects", "pic_objects"), DATA),
    "system_provided": _SWITCH,
}
_PROGRAM = {
    **_COMPILING,
    **ENVIRONMENT,
    **dict.fromkeys(("link_extra_lib", "malloc"), Attribute(types.LABEL, providers=((CcInfo,),))),
    "dynamic_deps": Attribute(types.LABEL_LIST, allow_rules=("cc_shared_library",)),
    "linkshared": _SWITCH,
    "nocopts": Attribute(types.STRING),
    "reexport_deps": Attribute(types.LABEL_LIST, analysed=False),
    "stamp": Attribute(types.TRISTATE),
}

_rule = partial(RuleClass, precondition=require_buildable)
RULES = (
    _rule("cc_library", _library, _LIBRARY),
    _rule("cc_import", _import, _IMPORT),
    _rule("cc_binary", _program, {**_PROGRAM, "linkstatic": _ON}, executable=True),
    _rule("cc_test", _program, {**_PROGRAM, "linkstatic": _SWITCH}, test=True),
)
