py_runfiles_sources(
    name = "sources",
    outs = [
        "__init__.py",
        "runfiles.py",
    ],
)

py_library(
    name = "runfiles",
    srcs = [":sources"],
    visibility = ["//visibility:public"],
)
