package(default_visibility = ["//visibility:public"])

_SYSTEMS = {
    "darwin": ("osx", {"arm64": "aarch64", "x86_64": "x86_64"}),
    "freebsd": ("freebsd", {}),
    "linux": ("linux", {cpu: cpu for cpu in "aarch64 arm mips64 ppc ppc64le riscv64 s390x x86_64".split(" ")}),
    "openbsd": ("openbsd", {}),
    "windows": ("windows", {"arm64": "aarch64", "x64": "x86_64"}),
}

[
    config_setting(
        name = name,
        constraint_values = ["@platforms//os:" + os],
    )
    for name, (os, _) in _SYSTEMS.items()
]

[
    config_setting(
        name = name + "_" + suffix,
        constraint_values = [
            "@platforms//os:" + os,
            "@platforms//cpu:" + cpu,
        ],
    )
    for name, (os, cpus) in _SYSTEMS.items()
    for suffix, cpu in cpus.items()
]

alias(
    name = "host_windows",
    actual = ":windows",
)
