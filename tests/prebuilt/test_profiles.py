"""The bundled profiles, on workspaces that have the few files by which each project is known."""

import http.server
import sys
import threading

import pytest

from minibuild.cli.options import profiles

LOCK = f"requirements_lock_3_{sys.version_info.minor}.txt"


def marked(ws, name):
    with open(f"{profiles.FOLDER}/{name}/marks.txt") as marks:
        return ws.write(dict.fromkeys(marks.read().split(), ""))


@pytest.fixture
def empty_server():
    class Missing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Missing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", profiles.names())
def test_the_hint_comes_before_any_download_though_loading_fails(ws, name, empty_server):
    workspace = f"""
        load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
        http_archive(name = "big", url = "{empty_server}/big.tar.gz")
    """
    marked(ws, name).write({"WORKSPACE": workspace, "BUILD": "load('@big//:defs.bzl', 'big')\nfail('broken')"})
    said = ws.run("test", "//:t", code=1).err
    assert said.index(f"add --profile={name}") < said.index("Downloading") < said.index("broken")


def test_tf_keras_takes_its_api_from_the_wheel_and_what_that_exports_from_the_checkout(ws, publish):
    publish("tensorflow_cpu", "2.21.0", {"tensorflow/__init__.py": ""})
    wheel = {
        "tf_keras/__init__.py": "",
        "tf_keras/api/__init__.py": "",
        "tf_keras/api/_v2/keras/__init__.py": "from tf_keras.src.layers import Dense",
        "tf_keras/api/_v2/keras/experimental.py": "from tf_keras.src.layers.experimental import embedding",
        "tf_keras/protobuf/versions_pb2.py": "",
        "tf_keras/src/__init__.py": "",
        "tf_keras/src/layers.py": "class Dense: pass",
    }
    publish("tf_keras", "2.21.0", wheel)
    marked(ws, "tf-keras").write(
        {
            LOCK: "",
            "BUILD": "",
            "tf_keras/__init__.py": '__version__ = "2.21.0"',
            "tf_keras/layers/__init__.py": "class Dense: pass",
            "tf_keras/layers/experimental/BUILD": """
                py_library(name = "dynamic_embedding", srcs = ["embedding.py"])
                py_library(name = "dynamic_lookup")
            """,
            "tf_keras/layers/experimental/embedding.py": "",
            "tf_keras/api_test.py": """
                from tf_keras import layers
                from tf_keras.api._v2 import keras
                from tf_keras.api._v2.keras import experimental
                assert keras.Dense is layers.Dense and layers.Dense.__module__ == "tf_keras.layers"
            """,
            "tf_keras/BUILD": """
                py_test(
                    name = "api_test",
                    srcs = ["api_test.py", "__init__.py", "layers/__init__.py"],
                    data = ["//tf_keras/protobuf:versions_pb2.py"],
                    deps = ["//tf_keras/api"],
                )
            """,
            "tf_keras/api/BUILD": """
                genrule(name = "tf_keras_python_api_gen", outs = ["keras/__init__.py"], cmd = "exit 1")
                py_library(name = "api", srcs = [":tf_keras_python_api_gen"], visibility = ["//visibility:public"])
            """,
            "tf_keras/protobuf/BUILD": """
                package(default_visibility = ["//visibility:public"])
                genrule(name = "protos", outs = ["versions_pb2.py"], cmd = "exit 1")
            """,
        }
    )
    result = ws.run("--profile=tf-keras", "test", "//tf_keras:api_test")
    assert result.verdicts == {"//tf_keras:api_test": "PASSED"}
    assert "WARNING" not in result.err


def test_macros_can_read_the_options_of_cc_rules(ws):
    macro = """
        def show():
            for rule in native.existing_rules().values():
                print("SEEN", rule["name"], list(rule["copts"]), list(rule["additional_linker_inputs"]))
    """
    build = """
        load(":defs.bzl", "show")
        cc_test(name = "plain")
        cc_test(name = "tuned", copts = ["-O3"])
        show()
    """
    result = ws.write({"defs.bzl": macro, "BUILD": build}).run("query", "//:all")
    assert result.seen == ["plain [] []", 'tuned ["-O3"] []']
