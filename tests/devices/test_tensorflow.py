"""The macros of @minibuild//tensorflow:defs.bzl."""

import json

import pytest

GPU = ["gpu", "requires-gpu-nvidia"]


def write(ws, macros, build, files=None):
    symbols = ", ".join(f'"{macro}"' for macro in macros.split())
    lines = [f'load("@minibuild//tensorflow:defs.bzl", {symbols})', *map(str.strip, build.splitlines())]
    ws.write({"BUILD": "\n".join(lines) + "\n", **(files or {})})


def declared(ws):
    """Maps the name of each rule to its attributes."""
    targets = json.loads(ws.run("query", "//:all", "--output=json").out)
    return {target["label"].removeprefix("//:"): target["attributes"] for target in targets}


def tags(rules):
    return {name: rule.get("tags", []) for name, rule in rules.items()}


def test_each_variant_is_tagged_for_its_device(ws):
    write(
        ws,
        "cuda_py_test cuda_py_strict_test cuda_py_benchmark_test distribute_py_test tpu_py_test tpu_py_strict_test",
        """
        cuda_py_test(name = "a", tags = ["multi_gpu"], xla_enable_strict_auto_jit = True, xla_tags = ["x"])
        cuda_py_strict_test(name = "b", tags = ("manual", "requires-gpu:4"), grpc_enabled = True)
        cuda_py_benchmark_test(name = "c", tags = None)
        distribute_py_test(name = "d", tags = ["x"], tpu_tags = [], args = ["1"], tpu_args = ["2"], disable_v2 = True)
        distribute_py_test(name = "e", tags = ["no_tpu"], full_precision = True)
        tpu_py_test(name = "f", disable_experimental = True)
        tpu_py_strict_test(name = "g", tags = ["tpu", "tpu_pod"])
        """,
    )
    rules = declared(ws)
    assert {name: set(each) for name, each in tags(rules).items()} == {
        **{suite: set() for suite in "acde"},
        "a_cpu": {"multi_gpu"},
        "a_gpu": {"multi_gpu", *GPU},
        "a_2gpu": {"multi_gpu", "manual", "gpu", "requires-gpu-nvidia:2"},
        "a_xla_gpu": {"multi_gpu", "manual", "x", *GPU},
        "b": {"manual"},
        "b_cpu": {"manual"},
        "b_gpu": {"manual", "requires-gpu:4", *GPU},
        "c_cpu": {"benchmark-test"},
        "c_gpu": {"benchmark-test", *GPU},
        "d_cpu": {"x"},
        "d_gpu": {"x", *GPU},
        "d_tpu": {"tpu"},
        "e_cpu": {"no_tpu"},
        "e_gpu": {"no_tpu", *GPU},
        "f": {"tpu"},
        "g": {"tpu", "tpu_pod"},
    }
    assert [rules[suite]["tests"] for suite in "ad"] == [["//:a_cpu", "//:a_gpu"], ["//:d_cpu", "//:d_gpu"]]
    assert (rules["d_gpu"]["args"], rules["d_tpu"]["args"]) == (["1"], ["2"])


def test_xla_backends(ws):
    write(
        ws,
        "tf_xla_py_test tf_xla_py_strict_test",
        """
        tf_xla_py_strict_test(name = "a", enable_mlir_bridge = True, env = {"TF_XLA_FLAGS": "--own"})
        tf_xla_py_test(name = "b", disabled_backends = ["cpu"], use_xla_device = False, args = ["x"])
        tf_xla_py_test(name = "none", enabled_backends = [])
        """,
    )
    rules = declared(ws)
    assert {name: rule["args"] for name, rule in rules.items() if rule.get("args")} == {
        "a_cpu": ["--test_device=XLA_CPU"],
        "a_cpu_mlir_bridge_test": ["--test_device=XLA_CPU"],
        "a_gpu": ["--test_device=XLA_GPU"],
        "a_gpu_mlir_bridge_test": ["--test_device=XLA_GPU"],
        "b_gpu": ["--test_device=GPU", "x"],
    }
    assert tags(rules)["b_gpu"] == GPU
    assert rules["a_cpu_mlir_bridge_test"]["env"] == {"TF_XLA_FLAGS": "--tf_mlir_enable_mlir_bridge=true --own"}
    assert ws.run("query", "tests(//:none + //:b)").out.split() == ["//:b_gpu"]


def test_tests_run_with_their_dependencies_on_their_devices(ws):
    write(
        ws,
        "cuda_py_test py_binary py_library py_test tf_additional_rpc_deps tf_py_strict_test tf_py_test"
        " tf_python_pybind_extension",
        """
        py_library(name = "x", srcs = ["x.py"], lazy_imports = True, deps = tf_additional_rpc_deps())
        py_library(name = "y", srcs = ["y.py"], strict_deps = True)
        py_binary(name = "program", srcs = ["t.py"], main = "t.py", additional_deps = [":x"])
        cuda_py_test(
            name = "t", srcs = ["t.py"], test_rule = py_test, xla_enable_strict_auto_jit = True,
            deps = select({"//conditions:default": [":x"]}), additional_deps = [":y"],
            env = select({"//conditions:default": {"A": "b"}}),
        )
        tf_py_test(name = "u", srcs = ["t.py"], main = "t.py", deps = [":x"], additional_deps = [":x", ":y"])
        tf_python_pybind_extension(name = "compiled", srcs = ["compiled.cc"], enable_stub_generation = True)
        tf_py_strict_test(name = "v", srcs = ["t.py"], main = "t.py", deps = [":compiled"], tfrt_enabled = True)
        """,
        {"x.py": "", "y.py": "", "t.py": "import os, x, y; print('SEEN', os.environ['TEST_DEVICE'])"},
    )
    result = ws.run("test", "//:all", "--local_devices=cuda:1", "--test_output=all", "--nocompile_cc")
    assert result.verdicts == {"//:t_cpu": "PASSED", "//:t_gpu": "PASSED", "//:u": "PASSED", "//:v": "SKIPPED"}
    assert result.seen == ["cpu", "cpu", "cuda"]


def test_a_logged_benchmark_keeps_its_results(ws):
    write(
        ws,
        "cuda_py_benchmark_test tf_py_logged_benchmark",
        """
        cuda_py_benchmark_test(name = "t", srcs = ["t.py"], env = {"UNIT": "ms"})
        tf_py_logged_benchmark(name = "cpu", target = "//:t", benchmarks = "a|b$")
        tf_py_logged_benchmark(name = "gpu", target = ":t_gpu")
        """,
        {"t.py": "import os, sys; print(os.environ['TEST_DEVICE'], os.environ['UNIT'], *sys.argv[1:])"},
    )
    ws.run("test", "//:cpu", "//:gpu", "--local_devices=cuda:1")
    [logs] = ws.root.glob("*-testlogs")
    assert (logs / "cpu/test.outputs/benchmarks.log").read_text() == "cpu ms --benchmarks=a|b$\n"
    assert (logs / "gpu/test.outputs/benchmarks.log").read_text() == "cuda ms --benchmarks=..\n"


def test_check_deps(ws):
    write(
        ws,
        "check_deps",
        """
        [py_library(name = name, deps = deps) for name, deps in dict(a = [":b"], b = [":c"], c = [], d = []).items()]
        check_deps(name = "good", deps = [":a"], required_deps = [":c"], disallowed_deps = [":d"])
        check_deps(name = "bad", deps = [":a"], required_deps = [":d"], disallowed_deps = [":c"])
        """,
    )
    ws.run("build", "//:good")
    problems = "nothing in deps depends on @//:d, which is required; @//:a depends on @//:c, which is disallowed"
    assert problems in ws.error("build", "//:bad")


@pytest.mark.parametrize(
    ("macro", "attribute", "problem"),
    [
        ("distribute_py_test", "xla_enable = True", "has no attribute 'xla_enable'"),
        ("tf_python_pybind_extension", "src = []", "has no attribute 'src'"),
        ("tf_xla_py_test", 'enabled_backends = ["gup"]', "unknown backend 'gup': choose among cpu, cpu_ondemand, gpu"),
    ],
)
def test_a_misspelling_is_an_error(ws, macro, attribute, problem):
    write(ws, macro, f'{macro}(name = "t", {attribute})')
    assert problem in ws.error("build", "//:all")
