load("//python/private:cc_toolchain.bzl", "host_py_cc_toolchain")

package(default_visibility = ["//visibility:public"])

py_cc_folder(
    name = "headers",
    part = "headers",
)

py_cc_folder(
    name = "library",
    part = "library",
)

cc_library(
    name = "current_py_cc_headers",
    hdrs = [":headers"],
    includes = ["headers"],
)

alias(
    name = "current_py_cc_headers_abi3",
    actual = ":current_py_cc_headers",
)

cc_library(
    name = "current_py_cc_libs",
    additional_linker_inputs = [":library"],
    linkopts = ["$(execpath :library)/libpython.so"],
    deps = [":current_py_cc_headers"],
)

toolchain_type(name = "toolchain_type")

host_py_cc_toolchain(name = "host")

toolchain(
    name = "host_toolchain",
    toolchain = ":host",
    toolchain_type = ":toolchain_type",
)
