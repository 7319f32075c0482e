package(default_visibility = ["//visibility:public"])

cc_library(
    name = "pybind11",
    deps = [
        "@pybind11",
        "@rules_python//python/cc:current_py_cc_headers",
    ],
)

cc_library(
    name = "libpython",
    deps = ["@rules_python//python/cc:current_py_cc_libs"],
)
