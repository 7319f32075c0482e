package(default_visibility = ["//visibility:public"])

cc_library(
    name = "runfiles",
    hdrs = ["runfiles.h"],
    include_prefix = "rules_cc/cc/runfiles",
)
