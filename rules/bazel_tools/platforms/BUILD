# Where the constraints were until Bazel 6.
package(default_visibility = ["//visibility:public"])

[
    alias(
        name = name,
        actual = "@platforms//{}:{}".format(setting, name),
    )
    for setting, names in {
        "cpu": "aarch64 arm cpu ppc s390x x86_32 x86_64",
        "os": "android freebsd ios linux openbsd os osx windows",
    }.items()
    for name in names.split(" ")
]
