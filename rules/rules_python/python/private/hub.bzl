"""What the files that minibuild writes for a hub are made of."""

_PARTS = ["data", "dist_info", "whl"]
_PUBLIC = ["//visibility:public"]

def distribution_targets(hub, distribution):
    """Declares the targets of `@hub//distribution`, or of the repository `@hub_distribution`."""
    native.pip_package(name = "pkg", hub = hub, distribution = distribution, visibility = _PUBLIC)
    for part in _PARTS:
        native.pip_files(name = part, hub = hub, distribution = distribution, visibility = _PUBLIC)
    short = native.package_name() or native.repo_name()
    if short not in ["pkg"] + _PARTS:
        native.alias(name = short, actual = ":pkg", visibility = _PUBLIC)

def hub_functions(hub):
    """Returns the functions of a hub's requirements.bzl."""

    def label_of(target):
        return lambda name: "@{}//{}:{}".format(hub, _normalise(name), target)

    return struct(
        requirement = label_of("pkg"),
        data_requirement = label_of("data"),
        dist_info_requirement = label_of("dist_info"),
        whl_requirement = label_of("whl"),
        install_deps = lambda **_kwargs: None,
    )

def _normalise(name):
    words = name.partition("[")[0].lower().replace("-", "_").replace(".", "_").split("_")
    return "_".join([word for word in words if word])
