package(default_visibility = ["//visibility:public"])

cc_library(name = "empty_lib")

label_flag(
    name = "link_extra_libs",
    build_setting_default = ":empty_lib",
)

cc_library(
    name = "link_extra_lib",
    deps = [":link_extra_libs"],
)
