load("//:bzl_library.bzl", "bzl_library")

[
    bzl_library(
        name = file.removesuffix(".bzl"),
        srcs = [file],
        visibility = ["//visibility:public"],
    )
    for file in glob(["*.bzl"])
]
