"""Writes the BUILD and .bzl files of hubs and toolchain repositories."""

from __future__ import annotations

import re

from minibuild.actions.installations import Hub, Requirement
from minibuild.builtins.pip.hubs import Switch
from minibuild.builtins.pip.versions import ASSUMED_VERSION, MINOR_VERSIONS, TOOLCHAINS, default_version, version_in
from minibuild.loading.workspace import Workspace

_PACKAGE = """\
load("@rules_python//python/private:hub.bzl", "distribution_targets")

distribution_targets(hub = "{hub}", distribution = "{name}")
"""

_ANNOTATED = """\
load("@rules_python//python/private:annotated.bzl", "annotated_targets", "installed_glob")

package(default_visibility = ["//visibility:public"])

annotated_targets(hub = "{hub}", distribution = "{name}", copies = {copies}, data = {data})

glob = installed_glob(hub = "{hub}", distribution = "{name}")

{content}
"""

_ALIAS = 'alias(name = "{}", actual = "@{}//:{}", visibility = ["//visibility:public"])\n'
_TARGETS = ("pkg", "data", "dist_info", "whl")

_REQUIREMENTS = """\
load("@rules_python//python/private:hub.bzl", "hub_functions")

_hub = hub_functions("{hub}")
requirement = _hub.requirement
data_requirement = _hub.data_requirement
dist_info_requirement = _hub.dist_info_requirement
whl_requirement = _hub.whl_requirement
install_deps = _hub.install_deps

_NAMES = {names}
all_requirements = [requirement(name) for name in _NAMES]
all_data_requirements = [data_requirement(name) for name in _NAMES]
all_whl_requirements_by_package = {{name: whl_requirement(name) for name in _NAMES}}
all_whl_requirements = all_whl_requirements_by_package.values()
"""

_SWITCH = 'load("@rules_python//python/private:switch.bzl", "{function}")\n\n{function}{arguments!r}\n'

_GROUPS = """\
load("@rules_python//python/private:switch.bzl", _compatible_with = "compatible_with")

_MEMBERS = {members}
VIRTUALENVS = list(_MEMBERS)

def _condition(group):
    return "@{hub}//dep_group:" + group

def compatible_with(venvs, extra_constraints = []):
    return _compatible_with([_condition(group) for group in venvs], extra_constraints)

def group_deps_for(group):
    return [Label("@{hub}//" + name) for name in _MEMBERS[group]]

def group_deps():
    return select({{_condition(group): group_deps_for(group) for group in _MEMBERS}})
"""

_VERSIONED_RULES = """\
load("@rules_python//python:defs.bzl", _py_binary = "py_binary", _py_test = "py_test")
load("@rules_python//python/entry_points:py_console_script_binary.bzl", _script = "py_console_script_binary")

def _versioned(rule):
    return lambda name, **kwargs: rule(name = name, python_version = "{version}", **kwargs)

py_binary = _versioned(_py_binary)
py_test = _versioned(_py_test)
py_console_script_binary = _versioned(_script)
"""

# Whichever toolchain a target takes its headers from, it is compiled for the interpreter that will load it.
_TOOLCHAIN = """\
load("@rules_python//python:current_py_toolchain.bzl", "current_py_toolchain")

package(default_visibility = ["//visibility:public"])

py_interpreter(name = "python3", python_version = "{version}")

[alias(name = name, actual = ":python3") for name in ["bin/python3", "py3_runtime", "python"]]

[current_py_toolchain(name = name, interpreter = ":python3") for name in ["files", "python_runtimes"]]

alias(name = "includes", actual = "@rules_python//python/cc:headers")
alias(name = "libpython", actual = "@rules_python//python/cc:current_py_cc_libs")
alias(name = "python_headers", actual = "@rules_python//python/cc:current_py_cc_headers")
alias(name = "python_headers_abi3", actual = "@rules_python//python/cc:current_py_cc_headers_abi3")
"""


def hub_files(hub: Hub) -> dict[str, str]:
    if not hub.resolved:
        return spoke_files(Requirement(hub, next(iter(hub.locks[0].pins))))
    names = [set(lock.pins) for lock in hub.locks]
    return {
        "BUILD": 'exports_files(["requirements.bzl"])',
        "requirements.bzl": _REQUIREMENTS.format(hub=hub.name, names=sorted(set.intersection(*names))),
        **{f"{name}/BUILD": _package(hub, name) for name in set.union(*names)},
    }


def switch_files(switch: Switch) -> dict[str, str]:
    members = {value: sorted({name for lock in hub.locks for name in lock.pins}) for value, hub in switch.hubs.items()}
    names = sorted({name for each in members.values() for name in each})
    files = {
        "BUILD": 'exports_files(["defs.bzl", "requirements.bzl"])',
        "defs.bzl": _GROUPS.format(hub=switch.name, members=members),
        "requirements.bzl": _REQUIREMENTS.format(hub=switch.name, names=names),
        "dep_group/BUILD": _SWITCH.format(function="conditions", arguments=(switch.flag, list(members))),
    }
    for name in names:
        serving = {value: hub for value, hub in switch.hubs.items() if switch.default or name in members[value]}
        hubs = {f"//dep_group:{value}": hub.name for value, hub in serving.items()}
        if switch.default:
            hubs["//conditions:default"] = serving[switch.default].name
        added = (target for hub in serving.values() for distribution, target in hub.aliases if distribution == name)
        targets = sorted({name, *_TARGETS, *added})
        files[f"{name}/BUILD"] = _SWITCH.format(function="switched_targets", arguments=(hubs, targets))
    return files


def spoke_files(requirement: Requirement) -> dict[str, str]:
    hub, name = requirement
    if name not in hub.additions:
        return {"BUILD": _PACKAGE.format(hub=hub.name, name=name)}
    content, copies, data = hub.additions[name]
    return {"BUILD": _ANNOTATED.format(hub=hub.name, name=name, copies=list(copies), data=list(data), content=content)}


def _package(hub: Hub, name: str) -> str:
    """An annotated distribution's targets are in its own repository, since that is where its added files belong."""
    if name not in hub.additions:
        return _PACKAGE.format(hub=hub.name, name=name)
    added = [target for distribution, target in hub.aliases if distribution == name]
    actual = {name: "pkg", **{target: target for target in (*_TARGETS, *added)}}
    return "".join(_ALIAS.format(alias, f"{hub.name}_{name}", target) for alias, target in actual.items())


def toolchain_files(name: str, workspace: Workspace) -> dict[str, str] | None:
    if name == "pythons_hub":
        default = default_version(workspace, workspace.environ) or ASSUMED_VERSION
        constants = {
            "DEFAULT_PYTHON_VERSION": default,
            "MINOR_MAPPING": {version: version for version in MINOR_VERSIONS},
            "PYTHON_VERSIONS": list(MINOR_VERSIONS),
        }
        return {"BUILD": "", "versions.bzl": "".join(f"{key} = {value!r}\n" for key, value in constants.items())}
    files: dict[str, str] = {}
    for call in workspace.calls(*TOOLCHAINS):
        if version := version_in(call, workspace, workspace.environ):
            rules = _VERSIONED_RULES.format(version=version)
            own = str(call.attrs.get("name") or "python_" + version.replace(".", "_"))
            # Workspaces register these. They offer nothing, so that minibuild's interpreter is the toolchain.
            if name in (f"{own}_toolchains", "python_interpreters" if call.kind.startswith("python_interp") else None):
                return {"BUILD": ""}
            if re.fullmatch(rf"{re.escape(own)}(_host|_\w+-[\w-]+)?", name):
                return {"BUILD": _TOOLCHAIN.format(version=version), "defs.bzl": rules}
            if name == call.attrs.get("group", "python_versions"):
                files |= {"BUILD": "", f"{version}/BUILD": "", f"{version}/defs.bzl": rules}
    return files or None
