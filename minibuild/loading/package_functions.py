"""The functions of a BUILD file that are not rules. Macros reach them through `native`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from minibuild.errors import BuildError, did_you_mean
from minibuild.loading import attributes as types
from minibuild.loading import globs
from minibuild.loading.builder import PackageBuilder, current_builder
from minibuild.loading.calls import Declarations
from minibuild.loading.globs import Found
from minibuild.loading.labels import Label, PackageId, checked_name, checked_package, split_repository
from minibuild.loading.opaque import Opaque, opaque_in
from minibuild.loading.targets import PACKAGE_FEATURES, Package, PackageGroup, PackageSpec, Rule
from minibuild.starlark import Builtin, builtin, current_thread, pure

_PACKAGE_DEFAULTS = {
    "default_visibility": ("visibility", types.VISIBILITY),
    "default_testonly": ("testonly", types.BOOL),
    "default_deprecation": ("deprecation", types.STRING),
    "features": (PACKAGE_FEATURES, types.ANY),
}
_PACKAGE_ARGUMENTS_WITHOUT_EFFECT = (
    "default_applicable_licenses",
    "default_compatible_with",
    "default_hdrs_check",
    "default_package_metadata",
    "default_restricted_to",
    "licenses",
)


PACKAGE_FUNCTIONS: dict[str, Builtin] = {}


def _native(function: Callable[..., object]) -> Builtin:
    return PACKAGE_FUNCTIONS.setdefault(function.__name__, builtin(function))


@_native
def package(**arguments: object) -> None:
    builder = current_builder("package")
    if builder.called_package:
        raise BuildError("package() was already called in this BUILD file", hint="merge the two calls")
    builder.called_package = True
    set_defaults(builder.package, "package", arguments, builder.resolve)


def set_defaults(own: Package, function: str, arguments: Mapping[str, object], resolve: Callable[[str], Label]) -> None:
    """Takes the arguments of `package()`, or of `repo()` in REPO.bazel."""
    for name, value in arguments.items():
        if name in _PACKAGE_DEFAULTS:
            attribute, attribute_type = _PACKAGE_DEFAULTS[name]
            if value is not None:
                own.defaults[attribute] = attribute_type.convert(value, resolve)
        elif name not in _PACKAGE_ARGUMENTS_WITHOUT_EFFECT:
            known = [*_PACKAGE_DEFAULTS, *_PACKAGE_ARGUMENTS_WITHOUT_EFFECT]
            raise BuildError(f"{function}() has no parameter '{name}'", hint=did_you_mean(name, known))


@_native
def package_group(*, name: str, packages: Sequence[str | Opaque] | Opaque = (), includes: object = ()) -> None:
    builder = current_builder("package_group")
    label = Label(builder.package.id, checked_name(name))
    entries = [packages] if isinstance(packages, Opaque) else packages
    known = [str(entry) for entry in entries if opaque_in(entry) is None]
    specs = tuple(spec for text in known if (spec := _package_spec(text, builder)))
    unknown = types.VISIBILITY.convert([entry for entry in entries if opaque_in(entry) is not None], builder.resolve)
    included = types.VISIBILITY.convert(includes, builder.resolve)
    location = current_thread().outermost_location()
    builder.add(PackageGroup(label, builder.package, location, specs, included + unknown))


@_native
def exports_files(srcs: object, visibility: object = None, licenses: object = None) -> None:
    builder = current_builder("exports_files")
    location = current_thread().outermost_location()
    for label in types.REFERENCE_LIST.convert(srcs, builder.resolve):
        visible_to = None if visibility is None else types.VISIBILITY.convert(visibility, builder.resolve)
        builder.export(label, visible_to, location)


@pure
@_native
def licenses(license_strings: Sequence[str]) -> None:
    """Bazel too has stopped checking licences."""


@pure
@_native
def glob(
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    exclude_directories: int | bool = 1,
    allow_empty: bool | None = None,
) -> list[str] | Opaque:
    builder = current_builder("glob")
    if (unknown := opaque_in([*include, *exclude])) is not None:
        return unknown
    must_match = not (builder.allow_empty_globs if allow_empty is None else allow_empty)
    wanted = {Found.FILE} if exclude_directories else {Found.FILE, Found.FOLDER}
    kept = _search("glob", include, exclude, wanted, must_match)
    # Without the colon, a file whose name starts with @ would read as another repository.
    return [":" + path if path.startswith("@") else path for path in kept]


@_native
def subpackages(*, include: Sequence[str], exclude: Sequence[str] = (), allow_empty: bool = False) -> list[str]:
    return _search("subpackages", include, exclude, {Found.SUBPACKAGE}, not allow_empty)


@_native
def package_name() -> str:
    return current_builder("package_name").package.id.path


@_native
def repository_name() -> str:
    return "@" + current_builder("repository_name").package.id.repository


@_native
def repo_name() -> str:
    return current_builder("repo_name").package.id.repository


@_native
def module_name() -> str | None:
    return current_builder("module_name").package.repository.module[0]


@_native
def module_version() -> str | None:
    return current_builder("module_version").package.repository.module[1]


@_native
def package_relative_label(input: str | Label | Opaque) -> Label | Opaque:
    if (unknown := opaque_in(input)) is not None:
        return unknown
    return current_builder("package_relative_label").resolve(input) if isinstance(input, str) else input


@_native
def package_default_visibility() -> list[Label]:
    return list(current_builder("package_default_visibility").package.default_visibility)


@_native
def existing_rule(name: str) -> dict[str, object] | None:
    if isinstance(context := current_thread().context, Declarations):
        return _existing_repositories(context).get(name)
    target = current_builder("existing_rule").package.targets.get(name)
    return _describe(target) if isinstance(target, Rule) else None


@_native
def existing_rules() -> dict[str, dict[str, object]]:
    if isinstance(context := current_thread().context, Declarations):
        return _existing_repositories(context)
    return {rule.label.name: _describe(rule) for rule in current_builder("existing_rules").package.rules}


def _existing_repositories(declarations: Declarations) -> dict[str, dict[str, object]]:
    return {name: {**call.attrs, "kind": call.kind} for name, call in declarations.repositories.items()}


def _search(
    function: str, include: Sequence[str], exclude: Sequence[str], wanted: set[Found], must_match: bool
) -> list[str]:
    own = current_builder(function).package
    found: set[str] = set()
    for pattern in include:
        paths = globs.find(own.repository, own.id.path, pattern, wanted)
        if must_match and not paths:
            raise _empty(f"{function} pattern '{pattern}' matches nothing")
        found |= paths
    kept = globs.without(found, exclude)
    if must_match and not kept:
        raise _empty(f"{function} matches nothing that is not excluded")
    return sorted(kept)


def _empty(problem: str) -> BuildError:
    return BuildError(problem, hint="correct the pattern, or pass allow_empty = True")


def _package_spec(text: str, builder: PackageBuilder) -> PackageSpec | None:
    if text in ("public", "private"):
        return PackageSpec(None) if text == "public" else None
    body = text.removeprefix("-")
    if not body.startswith(("//", "@")) or "//" not in body or ":" in body:
        raise BuildError(f"invalid package '{text}' in a package group", hint="write //pkg, //pkg/... or public")
    repository, rest = split_repository(body, builder.package.id.repository, builder.package.repository.mapping)
    path = rest or ""
    recursive = path == "..." or path.endswith("/...")
    path = checked_package(path[:-3].removesuffix("/") if recursive else path, text)
    return PackageSpec(PackageId(repository, path), recursive, negated=body != text)


def _absolute(label: Label) -> str:
    return label.as_string() if label.repo_name else str(label)


def _describe(rule: Rule) -> dict[str, object]:
    """A rule as macros see it: labels are strings, in their short form within the package."""

    def spelt(label: Label) -> str:
        return ":" + label.name if label.package_id == rule.package.id else _absolute(label)

    values = {name: rule.get(name) for name in rule.rule_class.attributes if name[0] != "_"}
    described = {name: types.thawed(value, spelt, tuple) for name, value in values.items() if value is not None}
    return {"name": rule.label.name, "kind": rule.kind, "visibility": (), **described}
