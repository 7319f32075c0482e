package(default_visibility = ["//visibility:public"])

cc_library(
    name = "runfiles",
    hdrs = ["runfiles.h"],
    deps = ["@rules_cc//cc/runfiles"],
)
