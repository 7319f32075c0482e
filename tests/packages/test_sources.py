"""Which index, hub and file a distribution comes from."""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest

PIP = 'pip = use_extension("@rules_python//python/extensions:pip.bzl", "pip")\nuse_repo(pip, "pypi")\n'
PARSE = 'pip.parse(hub_name = "{}", python_version = "3.11", requirements_lock = "//:lock.txt", {})\n'


def seen(ws, *flags, **options):
    return ws.run("test", "//...", "--test_output=all", *flags, **options).seen


@pytest.mark.parametrize(
    ("default", "attributes", "other"),
    [
        ("URL/private", "", "private"),
        ("$INDEX", 'envsubst = ["INDEX"]', "private"),
        ("URL/public", 'extra_pip_args = ["--index", "URL/private"]', "private"),
        ("", 'isolated = False, environment = {"PIP_INDEX_URL": "URL/private"}', "private"),
        ("", 'experimental_index_url_overrides = {"Lib": "$INDEX"}, envsubst = ["INDEX"]', "public"),
    ],
)
def test_the_index_that_the_module_names(ws, publish, server, declare, default, attributes, other):
    for index in ("public", "private"):
        publish(index, "lib")
        publish(index, "other")
    module = PIP + f'pip.default(index_url = "{default}")\n' + PARSE.format("pypi", attributes)
    files = {"MODULE.bazel": module.replace("URL/", f"{server.url}/"), "lock.txt": "lib==1\nother==1"}
    declare(t=["@pypi//lib", "@pypi//other"]).write({**files, "t.py": "import lib, other"})
    assert seen(ws, env={"INDEX": f"{server.url}/private"}) == ["lib from private", f"other from {other}"]


def test_an_override_has_no_fallback(ws, wheels, publish, server, declare):
    publish("public", "lib")
    wheels.add("lib")
    module = PIP + PARSE.format("pypi", f'experimental_index_url_overrides = {{"lib": "{server.url}/private"}}')
    settings = f'[[index]]\nurl = "{server.url}/public"'
    declare(t=["@pypi//lib"]).write({"MODULE.bazel": module, "lock.txt": "lib==1", "uv.toml": settings})
    env = {"UV_CONFIG_FILE": str(ws.root / "uv.toml"), "UV_EXTRA_INDEX_URL": f"{server.url}/public"}
    assert "cannot install lib==1" in ws.error("test", "//:t", env=env)
    assert not [path for path in server.asked if "public" in path]


def test_a_platform_that_the_module_names(ws, wheels, declare):
    wheels.add("lib")
    system = "osx" if sys.platform == "darwin" else "linux"
    module = f"""
pip.default(platform = "far", os_name = "windows", arch_name = "x86_64")
pip.default(platform = "near", os_name = "{system}", arch_name = "{os.uname().machine}")
pip.parse(hub_name = "pypi", requirements_by_platform = {{"//:far.txt": "far", "//:near.txt": "ne*"}})
"""
    declare(t=["@pypi//lib"]).write({"MODULE.bazel": PIP + module, "far.txt": "lib==9", "near.txt": "lib==1"})
    assert seen(ws) == ["//:t lib=1"]


def test_the_unified_hub(ws, wheels, declare):
    wheels.add("lib", "1")
    wheels.add("lib", "2")
    module = PIP + "".join(PARSE.format(hub, "").replace("lock.txt", hub) for hub in ("two", "one"))
    declare(t=["@pypi//lib"]).write({"MODULE.bazel": module, "one": "lib==1", "two": "lib==2"})
    assert seen(ws) == ["//:t lib=1"]
    assert seen(ws, "--@rules_python//python/config_settings:venv=two") == ["//:t lib=2"]
    ws.write({"MODULE.bazel": module + 'pip.default(default_hub = "two")'})
    assert seen(ws, "--nocache_test_results") == ["//:t lib=2"]
    own = 'config_settings = {"@rules_python//python/config_settings:venv": "one"}'
    ws.write({"BUILD": f'py_test(name = "t", srcs = ["t.py"], deps = ["@pypi//lib"], {own})'})
    assert seen(ws, "--nocache_test_results") == ["//:t lib=1"]
    ws.write({"MODULE.bazel": module + 'pip.default(default_hub = "twoo")'})
    assert "MODULE.bazel:5:12: there is no hub 'twoo'" in ws.error("test", "//:t")


@pytest.mark.parametrize("lock", ["lib==1.0", "-f vendor\nlib==1", "./vendor/lib-1-py3-none-any.whl"])
def test_a_wheel_that_is_rebuilt_under_its_old_name(ws, wheels, declare, lock):
    if "vendor" in lock:
        (ws.root / "vendor").mkdir()
        wheels.folder = ws.root / "vendor"
    declare(t=["@pypi//lib"]).write({"lock.txt": lock, "t.py": "import lib"})
    for word in ("old", "new"):
        wheels.add("lib", files={"lib.py": f"print('SEEN {word}')"})
        assert seen(ws) == [word]
    wheels.add("lib", "2")
    assert "Installing" not in ws.run("test", "//:t").err


def test_a_folder_that_is_older_than_its_wheel_is_not_adopted(ws, wheels, declare):
    """A requirement whose wheel was not on this machine has the folder that release 0.1.0 gave to all."""
    declare(t=["@pypi//lib"]).write({"lock.txt": "lib==1", "t.py": "import lib"})
    wheels.add("lib", files={"lib.py": "print('SEEN old')"})
    time.sleep(0.05)
    ws.write({"uv.toml": f'find-links = ["{wheels.folder}"]'})
    unseen = {"PIP_FIND_LINKS": "", "UV_CONFIG_FILE": str(ws.root / "uv.toml")}
    assert seen(ws, env=unseen) == ["old"]
    assert "Installing" not in ws.run("test", "//:t", "--nocache_test_results").err
    wheels.add("lib", files={"lib.py": "print('SEEN new')"})
    assert seen(ws, "--nocache_test_results") == ["new"]
    shutil.rmtree(wheels.folder)
    assert seen(ws, "--nocache_test_results") == ["new"]
    assert len(list(Path(ws.env["XDG_CACHE_HOME"]).glob("minibuild/*/distributions/lib-*/receipt"))) == 2
