"""The toolchain from which a rule takes Python's headers and library."""

load("//python/cc:py_cc_toolchain_info.bzl", "PyCcToolchainInfo")

def _forwarded(target):
    return struct(providers_map = {"CcInfo": target[CcInfo], "DefaultInfo": target[DefaultInfo]})

def _host_py_cc_toolchain(ctx):
    version = ctx.attr._interpreter[minibuild.PyRuntimeInfo].interpreter_version_info
    info = PyCcToolchainInfo(
        headers = _forwarded(ctx.attr._headers),
        headers_abi3 = _forwarded(ctx.attr._headers),
        libs = _forwarded(ctx.attr._libs),
        python_version = "{}.{}".format(version.major, version.minor),
    )
    return [platform_common.ToolchainInfo(py_cc_toolchain = info)]

host_py_cc_toolchain = rule(
    implementation = _host_py_cc_toolchain,
    attrs = {
        "_headers": attr.label(default = "//python/cc:current_py_cc_headers"),
        "_interpreter": attr.label(default = "//python:interpreter"),
        "_libs": attr.label(default = "//python/cc:current_py_cc_libs"),
    },
)
