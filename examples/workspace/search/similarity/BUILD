load("@minibuild//tensorflow:defs.bzl", "cuda_py_test", "distribute_py_test", "py_library")

py_library(
    name = "dot",
    srcs = [
        "dot.py",
        "on_cuda.py",
        "on_tpu.py",
    ],
    data = ["dot.ptx"],
)

cuda_py_test(
    name = "corpus_test",
    size = "small",
    srcs = ["corpus_test.py"],
    data = ["//corpus"],
    deps = [
        ":dot",
        "//text:terms",
    ],
)

distribute_py_test(
    name = "split_test",
    size = "small",
    srcs = ["split_test.py"],
    # Each variant gets every device of its kind.
    tags = ["multiaccelerator"],
    deps = [":dot"],
)
