"""There are no toolchains to register."""

def bazel_skylib_workspace():
    pass
