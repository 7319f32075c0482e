"""The names that analysis adds to BUILD and .bzl files."""

from __future__ import annotations

from minibuild.analysis import providers
from minibuild.analysis.configuration import HOST_CPU, HOST_OS
from minibuild.analysis.rules import conditions, foreign, general, genrule, python
from minibuild.loading.loader import Vocabulary
from minibuild.starlark import Namespace

_PROVIDERS = (providers.DefaultInfo, providers.OutputGroupInfo, providers.PyInfo, providers.RunEnvironmentInfo)

VOCABULARY = Vocabulary(
    rules={rule.name: rule for module in (conditions, foreign, general, genrule, python) for rule in module.RULES},
    bzl_globals={
        **{provider.name: provider for provider in _PROVIDERS},
        # What the bundled rule sets need to know and Starlark cannot find out.
        "minibuild": Namespace("minibuild", {"host_cpu": HOST_CPU, "host_os": HOST_OS}),
    },
)
