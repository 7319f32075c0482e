"""Bazel's rules for other languages. Their targets load, so that Python targets beside them work."""

from __future__ import annotations

from minibuild.builtins.general import DATA
from minibuild.loading.rule_class import RuleClass

_KINDS = """
    aar_import android_binary android_library android_local_test
    cc_proto_library cc_shared_library cc_static_library
    cc_toolchain cc_toolchain_suite environment environment_group genquery
    java_binary java_import java_library java_lite_proto_library java_plugin java_proto_library java_runtime java_test
    java_toolchain objc_import objc_library proto_lang_toolchain py_runtime
    action_listener android_device android_instrumentation_test android_sdk available_xcodes cc_libc_top
    config_feature_flag extra_action fdo_prefetch_hints fdo_profile j2objc_library java_package_configuration
    memprof_profile propeller_optimize starlark_doc_extract
    xcode_config xcode_config_alias xcode_version
"""
_EDGES = dict.fromkeys(("data", "deps", "hdrs", "srcs", "textual_hdrs"), DATA)

RULES = tuple(RuleClass(kind, None, _EDGES, test=kind.endswith("_test"), open_ended=True) for kind in _KINDS.split())
