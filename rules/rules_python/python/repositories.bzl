"""Toolchains for WORKSPACE files. minibuild takes only the version from them, and downloads no interpreter."""

def py_repositories():
    pass

def python_register_toolchains(name, python_version, **_kwargs):
    minibuild.declare("python_register_toolchains", name = name, python_version = python_version)

def python_register_multi_toolchains(name, python_versions, default_version = None, **_kwargs):
    for version in python_versions:
        minibuild.declare(
            "python_register_toolchains",
            name = "{}_{}".format(name, version.replace(".", "_")),
            group = name,
            is_default = version == (default_version or python_versions[-1]),
            python_version = version,
        )
