"""py_proto_library, with the real grpcio-tools from the caller's package index."""

import os
import re
import sys

import pytest

INDEX_SETTINGS = re.compile(r"(PIP|UV|SSL)_\w+|\w+_(proxy|PROXY)|XDG_CONFIG_\w+")
UNREACHABLE = re.compile(
    r"Failed to fetch|error sending request|dns error|index lookups were disabled|network was disabled"
)


def proto(package, body="", imports=()):
    return f'syntax = "proto3";\npackage {package};\n' + "".join(f'import "{each}";\n' for each in imports) + body


SHOP = {
    "WORKSPACE": 'workspace(name = "ws")\nlocal_repository(name = "far", path = "far")',
    ".bazelignore": "far",
    "far/WORKSPACE": "",
    "far/geo/BUILD": 'proto_library(name = "geo", srcs = ["place.proto"], visibility = ["//visibility:public"])',
    "far/geo/place.proto": proto("geo", "message Place { string city = 1; }"),
    "money/BUILD": """
        load("@rules_proto//proto:defs.bzl", "proto_library")

        package(default_visibility = ["//visibility:public"])

        proto_library(
            name = "price",
            srcs = ["src/unit-price.proto"],
            import_prefix = "acme",
            strip_import_prefix = "src",
        )
        proto_library(name = "tax", srcs = ["src/tax.proto"], strip_import_prefix = "/money/src")
        genrule(name = "make", srcs = ["coin.in"], outs = ["coin.proto"], cmd = "sed s/NAME/Coin/ $< > $@")
        proto_library(name = "coin", srcs = [":make"])
        proto_library(name = "all_protos", deps = [":coin", ":price", ":tax"])
        alias(name = "money", actual = ":all_protos")
    """,
    "money/src/unit-price.proto": proto("money", "message Price { int32 cents = 1; }"),
    "money/src/tax.proto": proto("money", "message Tax { int32 percent = 1; }"),
    "money/coin.in": proto("money", "message NAME { int32 year = 1; }"),
    "shop/BUILD": """
        load("@com_google_protobuf//bazel:py_proto_library.bzl", old_name = "py_proto_library")
        load("@protobuf//bazel:proto_library.bzl", "proto_library")
        load("@protobuf//bazel:py_proto_library.bzl", "py_proto_library")
        load("@rules_python//python:proto.bzl", of_rules_python = "py_proto_library")

        proto_library(
            name = "order",
            srcs = ["order.proto"],
            deps = [
                "//money",
                "@com_google_protobuf//:any_proto",
                "@far//geo",
                "@protobuf//:timestamp_proto",
                "@protobuf//src/google/protobuf:duration_proto",
            ],
        )
        py_proto_library(name = "a", deps = [":order"])
        old_name(name = "b", deps = [":order"])
        of_rules_python(name = "c", deps = ["//money"])
        py_test(name = "t", srcs = ["t.py"], deps = [":a", ":b", ":c", "@protobuf//:protobuf_python"])
    """,
    "shop/order.proto": proto(
        "shop",
        """message Order {
          money.Price price = 1; money.Tax tax = 2; money.Coin coin = 3; geo.Place place = 4;
          google.protobuf.Timestamp at = 5; google.protobuf.Duration within = 6; google.protobuf.Any note = 7;
        }""",
        ["acme/unit-price.proto", "tax.proto", "money/coin.proto", "geo/place.proto"]
        + [f"google/protobuf/{name}.proto" for name in ("any", "duration", "timestamp")],
    ),
    "shop/t.py": """
        from acme.unit_price_pb2 import Price
        from geo.place_pb2 import Place
        from money.coin_pb2 import Coin
        from shop.order_pb2 import Order
        from tax_pb2 import Tax

        order = Order(price=Price(cents=1), tax=Tax(percent=2), coin=Coin(year=3), place=Place(city="Oslo"))
        order.at.FromSeconds(4)
        copy = Order.FromString(order.SerializeToString())
        print("SEEN", copy.price.cents, copy.tax.percent, copy.coin.year, copy.at.seconds, copy.place.city)
    """,
}


@pytest.fixture
def online(ws):
    """Runs a command with the caller's index settings. The checks of one test share its installation."""
    ws.env["XDG_CONFIG_HOME"] = os.path.expanduser("~/.config")
    ws.env |= {name: value for name, value in os.environ.items() if INDEX_SETTINGS.fullmatch(name)}

    def run(*args, code=0):
        result = ws.run(*args, code=None)
        if result.code and (reason := UNREACHABLE.search(result.err)):
            pytest.skip(f"no package index can be reached: {reason[0]}")
        assert result.code == code, result.text
        return result

    return run


def test_modules_are_generated_and_follow_their_definitions(ws, online):
    ws.write(SHOP)
    assert online("test", "//...", "--test_output=all").seen == ["1 2 3 4 Oslo"]

    ws.write({"far/geo/place.proto": proto("geo", "message Place { string town = 1; }")})
    renamed = online("test", "//shop:t", "--test_output=all", code=3)
    assert 'has no "city" field' in renamed.text

    ws.write(
        {
            "far/geo/place.proto": proto("geo", "message Place { string city = ; }"),
            "bad/BUILD": """
                proto_library(name = "p", srcs = ["p.proto"])
                py_proto_library(name = "undeclared", deps = [":p"])
            """,
            "bad/p.proto": proto("bad", imports=["money/src/tax.proto"]),
        }
    )
    broken = online("test", "-k", "//shop:t", "//bad:undeclared", code=1)
    assert broken.verdicts == {"//shop:t": "FAILED TO BUILD"}
    assert "geo/place.proto:3:31: Expected field number" in broken.text
    assert "money/src/tax.proto: File not found" in broken.text


def test_the_compiler_suits_an_older_runtime_of_the_hub(ws, online):
    """By its metadata a newer compiler would do, but this runtime refuses that one's code."""
    ws.write(
        {
            "minibuild.toml": '[repositories]\npypi = { lock = "//:lock.txt" }',
            "lock.txt": "protobuf==5.28.3",
            "BUILD": """
                proto_library(name = "p", srcs = ["p.proto"])
                py_proto_library(name = "py", deps = [":p"])
                py_test(name = "t", srcs = ["t.py"], deps = [":py"])
            """,
            "p.proto": proto("p", "message M { int32 n = 1; }"),
            "t.py": "import google.protobuf, p_pb2\nprint('SEEN', google.protobuf.__version__, p_pb2.M(n=1).n)",
        }
    )
    if sys.version_info < (3, 14):
        assert online("test", "//:t", "--test_output=all").seen == ["5.28.3 1"]
    else:  # No such compiler has a wheel for this Python.
        assert "cannot resolve grpcio-tools<1.69 for Python" in online("test", "//:t", code=1).err


def test_a_rule_of_the_workspace_gets_proto_info(ws, online):
    ws.write(
        {
            **SHOP,
            "own/defs.bzl": """
                load("@protobuf//bazel/common:proto_info.bzl", "ProtoInfo")

                def _impl(ctx):
                    info, out = ctx.attr.of[ProtoInfo], ctx.outputs.out
                    for flag, inputs in (
                        ("--proto_path", info.transitive_proto_path.to_list()),
                        ("--descriptor_set_in", [each.path for each in info.transitive_descriptor_sets.to_list()]),
                    ):
                        made = out if flag == "--proto_path" else ctx.actions.declare_file("again")
                        name = info.direct_sources[0].path
                        ctx.actions.run(
                            executable = ctx.executable._protoc,
                            arguments = [flag + "=" + ":".join(inputs), "-o" + made.path, name],
                            inputs = depset(transitive = [info.transitive_sources, info.transitive_descriptor_sets]),
                            outputs = [made],
                        )
                    return [DefaultInfo(files = depset([out, made]))]

                describe = rule(_impl, attrs = {
                    "of": attr.label(providers = [ProtoInfo]),
                    "out": attr.output(),
                    "_protoc": attr.label(default = "@protobuf//:protoc", executable = True, cfg = "exec"),
                })
            """,
            "own/BUILD": 'load(":defs.bzl", "describe")\ndescribe(name = "d", of = "//shop:order", out = "set")',
        }
    )
    online("build", "//own:d", "--nocheck_visibility")
    made = [(ws.root / f"minibuild-bin/own/{name}").read_bytes() for name in ("set", "again")]
    assert b"shop/order.proto" in made[0] and made[0] == made[1]


def test_nothing_is_installed_for_definitions_alone_or_for_bad_ones(ws):
    ws.env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "UV_NO_CONFIG": "1"}
    library = 'proto_library(name = "p", srcs = ["p.proto"], deps = ["@protobuf//:empty_proto"])'
    ws.write({"BUILD": library, "p.proto": "", "p.txt": "", "private/BUILD": 'proto_library(name = "p")'})
    assert "grpcio" not in ws.run("build", "//...").text

    cases = {
        'deps = ["@protobuf//:timestmp_proto"]': "timestmp_proto",
        'deps = [":p1"]': "dependencies form a cycle: //:p1 -> //:p1",
        'srcs = ["p.txt"]': "p.txt is among the srcs of //:p2, but is no .proto file",
        'srcs = ["p.proto"], strip_import_prefix = "x"': "p.proto does not lie under strip_import_prefix 'x'",
        'srcs = ["p.proto"], import_prefix = "../x"': "import_prefix '../x' must be a plain path",
        'srcs = ["p.proto"], import_prefix = select({"//conditions:default": "./x"})': "import_prefix './x' must",
        'deps = ["//private:p"]': "depends on //private:p, which is not visible to it",
    }
    rules = 'proto_library(name = "p{0}", {1})\npy_proto_library(name = "py{0}", deps = [":p{0}"])\n'
    ws.write({"BUILD": "".join(rules.format(*each) for each in enumerate(cases))})
    errors = ws.run("build", "-k", *(f"//:py{index}" for index in range(len(cases))), code=1).err
    assert [message for message in cases.values() if message not in errors] == []
