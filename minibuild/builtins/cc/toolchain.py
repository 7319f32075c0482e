"""The machine's compiler as one target uses it: its features, the flags that follow from them, and its actions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from minibuild.actions.artifacts import File, Text
from minibuild.actions.depsets import union
from minibuild.analysis.context import RuleContext
from minibuild.builtins.cc.availability import usable_compiler
from minibuild.builtins.cc.compiler import HostCompiler
from minibuild.cache.digest import hash_value
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Depset, Value

_LONGEST_COMMAND = 30_000
"""In characters. Linux may allow a command and its environment as little as 128 KiB."""

_ON_BY_DEFAULT = """
    default_compile_flags default_link_flags default_link_libs pic supports_dynamic_linker supports_pic
    unfiltered_compile_flags
"""
_WARNINGS = {
    "gcc": ("-Wall", "-Wunused-but-set-parameter", "-Wno-free-nonheap-object"),
    "clang": ("-Wall", "-Wthread-safety", "-Wself-assign", "-Wunused-but-set-parameter", "-Wno-free-nonheap-object"),
}
_OF_MODE = {
    "fastbuild": (),
    "dbg": ("-g",),
    "opt": ("-g0", "-O2", "-D_FORTIFY_SOURCE=1", "-DNDEBUG", "-ffunction-sections", "-fdata-sections"),
}
_SANITIZERS = {"asan": "address", "lsan": "leak", "tsan": "thread", "ubsan": "undefined"}
_COMPILE_FEATURES = {
    **{name: ("-fno-sanitize-recover=all", f"-fsanitize={kind}") for name, kind in _SANITIZERS.items()},
    "treat_warnings_as_errors": ("-Werror",),
}
_LINK_FEATURES = {
    **{name: (f"-fsanitize={kind}",) for name, kind in _SANITIZERS.items()},
    "static_libgcc": ("-static-libgcc",),
    "treat_warnings_as_errors": ("-Wl,-fatal-warnings",),
}
_OTHER_FEATURES = ("external_include_paths", "fully_static_link", "no_copts_tokenization")
_KNOWN = {*_ON_BY_DEFAULT.split(), *_OF_MODE, *_COMPILE_FEATURES, *_LINK_FEATURES, *_OTHER_FEATURES}
"""Like Bazel's own toolchain, this one has no use for any other."""
_NO_CLOCK = tuple(f'-D__{name}__="redacted"' for name in ("DATE", "TIMESTAMP", "TIME"))


class Toolchain(Value):
    """To Starlark it is a feature configuration."""

    type_name = "FeatureConfiguration"

    def __init__(self, context: RuleContext, features: Mapping[str, bool]) -> None:
        self.context = context
        self.flag = context.configuration.flag
        self.mode = context.configuration.compilation_mode
        self._features = {**dict.fromkeys((*_ON_BY_DEFAULT.split(), self.mode), True), **features}

    def has(self, feature: str) -> bool:
        return feature in _KNOWN and self._features.get(feature, False)

    @cached_property
    def compiler(self) -> HostCompiler:
        compiler = usable_compiler(self.context.environment)
        checked_by_bazel = {
            "layering_check": compiler.family == "clang",
            "parse_headers": self.flag("process_headers_in_dependencies") == ("true",),
        }
        for feature, is_checked in checked_by_bazel.items():
            if is_checked and self._features.get(feature):
                problem = f"the feature {feature} has no effect here, so Bazel may refuse a header that passes"
                self.context.environment.loader.messages.warn(None, problem)
        return compiler

    def driver(self, is_cxx: bool) -> tuple[str, ...]:
        if not is_cxx:
            return self.compiler.c
        if self.compiler.cxx is None:
            raise Unsupported("there is no C++ compiler", hint="install g++ or clang, or set CXX to one")
        return self.compiler.cxx

    def default_compile_flags(self, is_cxx: bool, is_c: bool) -> list[str]:
        flags = []
        if self.has("default_compile_flags"):
            flags += ["-U_FORTIFY_SOURCE", "-fstack-protector", *_WARNINGS[self.compiler.family]]
            flags += ["-fno-omit-frame-pointer", *(f for mode in _OF_MODE if self.has(mode) for f in _OF_MODE[mode])]
            if is_cxx:
                flags += self._from_variable("BAZEL_CXXOPTS", ["-std=c++17"])
            elif is_c:
                flags += self._from_variable("BAZEL_CONLYOPTS", [])
        return [*flags, "-fPIC", *self._of_features(_COMPILE_FEATURES)]

    def reproducible_flags(self) -> list[str]:
        if not self.has("unfiltered_compile_flags"):
            return []
        paths = ["-fno-canonical-system-headers"] * (self.compiler.family == "gcc")
        return [*paths, "-Wno-builtin-macro-redefined", *_NO_CLOCK]

    def default_link_flags(self) -> list[str]:
        strip = (self.flag("strip") or ("sometimes",))[-1]
        flags = ["-Wl,-S"] * (strip == "always" or (strip == "sometimes" and self.mode == "fastbuild"))
        if self.has("default_link_flags"):
            flags += ["-Wl,-no-as-needed", "-Wl,-z,relro,-z,now", *["-Wl,--gc-sections"] * self.has("opt")]
            flags += self._from_variable("BAZEL_LINKOPTS", [])
        return [*flags, *self._of_features(_LINK_FEATURES)]

    def runtime_libraries(self) -> list[str]:
        if not self.has("default_link_libs"):
            return []
        usual = ["-Wl,--push-state,-as-needed", *self.compiler.runtime_libraries, "-Wl,--pop-state"]
        return self._from_variable("BAZEL_LINKLIBS", usual)

    def _from_variable(self, name: str, default: list[str]) -> list[str]:
        """Bazel's own toolchain reads these. A colon parts two flags, unless a percent sign comes before it."""
        if not (text := self.context.environment.loader.workspace.repo_environ.get(name)):
            return default
        return [re.sub("%(.)", r"\1", word) for word in re.findall(r"(?:%.|[^:])+", text)]

    def _of_features(self, table: Mapping[str, Iterable[str]]) -> list[str]:
        return [flag for feature, flags in table.items() if self.has(feature) for flag in flags]

    def run(
        self,
        mnemonic: str,
        program: Sequence[str],
        arguments: Sequence[str],
        inputs: Depset[File],
        output: File,
        memory: int,
        depfile: str | None = None,
        tags: Sequence[str] = (),
    ) -> None:
        """`memory` is a guess, in MiB."""
        if sum(map(len, arguments)) + len(arguments) > _LONGEST_COMMAND:
            text = "".join(re.sub(r"""([\s'"\\])""", r"\\\1", word) + "\n" if word else "''\n" for word in arguments)
            # No depfile lists it, so its name has to bring its content into the key.
            name = f"_params/{self.context.label.name}/{hash_value(text)[:32]}.params"
            params = self.context.declare_file(name, Text(text))
            arguments, inputs = [f"@{params.path}"], union([params], [inputs])
        self.context.spawn(
            mnemonic,
            [*program, *arguments],
            inputs,
            (),
            [output],
            {"PWD": "/proc/self/cwd"},  # Debug information then holds no path of the sandbox.
            [f"resources:memory:{memory}", *tags],
            host_tools=self.compiler.tools,
            depfile=depfile,
        )
