load("@pybind11_bazel//private:repositories.bzl", "pybind11_targets")

pybind11_targets(headers = glob(["include/pybind11/**/*.h"]))
