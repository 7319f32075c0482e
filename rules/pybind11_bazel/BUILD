exports_files([
    "pybind11-BUILD.bazel",
    "pybind11.BUILD",
])
