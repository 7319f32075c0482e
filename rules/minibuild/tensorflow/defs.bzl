"""TensorFlow's test macros, for workspaces that want its vocabulary without its tree."""

load("//tensorflow/private:benchmark.bzl", _tf_py_logged_benchmark = "tf_py_logged_benchmark")
load("//tensorflow/private:check_deps.bzl", _check_deps = "check_deps")
load(
    "//tensorflow/private:device_tests.bzl",
    _cuda_py_benchmark_test = "cuda_py_benchmark_test",
    _cuda_py_test = "cuda_py_test",
    _distribute_py_test = "distribute_py_test",
    _tf_xla_py_test = "tf_xla_py_test",
    _tpu_py_test = "tpu_py_test",
)
load("//tensorflow/private:extension.bzl", _pybind_extension = "pybind_extension", _pybind_library = "pybind_library")
load("//tensorflow/private:python.bzl", _py_binary = "py_binary", _py_library = "py_library", _py_test = "py_test")

check_deps = _check_deps
cuda_py_benchmark_test = _cuda_py_benchmark_test
cuda_py_test = _cuda_py_test
distribute_py_test = _distribute_py_test
py_binary = _py_binary
py_library = _py_library
py_test = _py_test
pybind_extension = _pybind_extension
pybind_library = _pybind_library
tf_py_logged_benchmark = _tf_py_logged_benchmark
tf_py_test = _py_test
tf_python_pybind_extension = _pybind_extension
tf_xla_py_test = _tf_xla_py_test
tpu_py_test = _tpu_py_test
tsl_pybind_extension = _pybind_extension

def _strict(macro):
    """Returns the plain macro with strict_deps on, which only `minibuild check` looks at."""

    def strict(name, **kwargs):
        # The caller's own rule may have no such attribute.
        macro(name = name, **(kwargs if "test_rule" in kwargs else {"strict_deps": True} | kwargs))

    return strict

cuda_py_strict_test = _strict(_cuda_py_test)
tf_py_strict_test = _strict(_py_test)
tf_xla_py_strict_test = _strict(_tf_xla_py_test)
tpu_py_strict_test = _strict(_tpu_py_test)

def tf_additional_rpc_deps():
    return []
