package(default_visibility = ["//visibility:public"])

constraint_setting(name = "incompatible_setting")

# No platform has this value.
constraint_value(
    name = "incompatible",
    constraint_setting = ":incompatible_setting",
)
