"""The repository of a distribution that has an annotation."""

load("@bazel_skylib//rules:copy_file.bzl", "copy_file")

def annotated_targets(hub, distribution, copies, data):
    for source, path, is_executable in copies:
        copy_file(name = path + ".copy", src = source, out = path, is_executable = is_executable)
    added = data + [":" + path for _, path, _ in copies]
    native.pip_annotated_package(name = "pkg", hub = hub, distribution = distribution, data = added)
    for part in ["data", "dist_info", "whl"]:
        native.pip_files(name = part, hub = hub, distribution = distribution)
    native.alias(name = native.repo_name(), actual = ":pkg")

def installed_glob(hub, distribution):
    """Returns a `glob` for added BUILD content. Loading installs nothing, so a target stands for the matches."""

    def glob(include = [], exclude = [], exclude_directories = 1, allow_empty = True):
        name = "_glob_{}".format(len(native.existing_rules()))
        native.pip_glob(name = name, hub = hub, distribution = distribution, include = include, exclude = exclude)
        return [":" + name]

    return glob
