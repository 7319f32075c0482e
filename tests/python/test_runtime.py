"""The runtime is built once, survives damage and concurrent commands, and lends a working pytest."""

import importlib.metadata
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from minibuild import bundled
from minibuild.errors import MachineError
from minibuild.python import fallback_pytest
from minibuild.python.runtime import runtime_digest


def built_at(runtime):
    return os.stat(f"{runtime.path}/start.py").st_ctime_ns


def test_use_does_not_cause_a_rebuild(machine):
    runtime = machine.program({"ws/a/t.py": "print('ran')"})
    before = built_at(runtime)
    assert machine.output(env={"PYTHONOPTIMIZE": "1"}) == "ran"  # This writes bytecode of another name.
    assert (machine.runtime(), built_at(runtime)) == (runtime, before)


def test_damage_causes_a_rebuild(machine):
    machine.environment()
    root = Path(machine.program({"ws/a/t.py": "print('ran')"}).path)
    site = next(root.glob("lib/*/site-packages"))
    bytecode = next(site.glob("_minibuild/__pycache__/start.*"))
    for damage in (
        lambda: os.truncate(root / "seal", 3),
        lambda: bytecode.write_bytes(bytecode.read_bytes()[::-1]),
        lambda: (root / "bin/python3").unlink(),
        lambda: (site / "stray.pth").write_text("import sys; print('stray')"),
    ):
        damage()
        machine.runtime()
        assert machine.output() == "ran"


def test_concurrent_commands_share_one_build(machine):
    machine.environment()
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: built_at(machine.runtime()), range(4)))) == 1


def test_a_folder_that_cannot_be_made_is_reported(machine):
    machine.environment()
    machine.write(machine.root, {"runtimes": "a file is in the way"})
    with pytest.raises(MachineError, match="cannot set up Python in"):
        machine.runtime()


def test_the_digest_follows_content_and_not_place(machine, base_python, monkeypatch):
    machine.environment()
    before = runtime_digest(machine.interpreter(base_python), machine.records)
    monkeypatch.setattr(bundled, "SANDBOX", str(shutil.copytree(bundled.SANDBOX, machine.root / "sandbox")))
    assert runtime_digest(machine.interpreter("../env"), machine.records) == before
    machine.write(machine.root, {"sandbox/added.py": ""})
    assert runtime_digest(machine.interpreter("../env"), machine.records) != before


def test_the_fallback_holds_all_that_pytest_requires(machine):
    found = fallback_pytest.find(machine.interpreter(sys.executable), machine.records)
    table = {distribution.metadata.partition("-")[0].lower() for distribution in found}
    assert "pytest" in table
    for name in table:
        for required in map(Requirement, importlib.metadata.requires(name) or ()):
            if not required.marker or required.marker.evaluate({"extra": ""}):
                assert required.name.lower().replace("-", "_") in table


def test_pytest_is_lent_only_when_it_is_wanted(machine):
    main = """
        import importlib.metadata, importlib.util
        assert not importlib.util.find_spec("pluggy")
        import pytest
        print(importlib.metadata.version("pytest"))
    """
    machine.program({"ws/a/t.py": main})
    assert machine.output() == pytest.__version__


def test_without_own_packages_pytest_is_lent_only_on_request(machine):
    main = """
        import importlib.util, sys
        from _minibuild.imports import find_pytest
        print(importlib.util.find_spec("pytest"), find_pytest(), sys.path[-1] == sys.prefix + "/lent")
    """
    machine.program({"ws/a/t.py": main}, own_packages=False)
    assert machine.output() == "None True True"


def test_the_environments_pytest_comes_first(machine):
    machine.environment(files={"pytest.py": "WHOSE = 'theirs'"})
    main = "import sys, _minibuild.imports as i; i.find_pytest(); import pytest; print(pytest.WHOSE, sys.path[-1][-8:])"
    machine.program({"ws/a/t.py": main})
    assert machine.output() == "theirs packages"


def test_a_pytest_without_bytecode_is_copied_and_compiled(machine, monkeypatch):
    machine.environment()
    for site, metadata, entries in fallback_pytest.find(machine.interpreter("../env"), machine.records):
        for name in (metadata, *entries):
            if os.path.isdir(f"{site}/{name}"):
                shutil.copytree(f"{site}/{name}", machine.root / "ours" / name, ignore=lambda *_: ["__pycache__"])
            else:
                shutil.copy(f"{site}/{name}", machine.root / "ours")
    monkeypatch.syspath_prepend(machine.root / "ours")

    runtime = machine.program({"ws/a/t.py": "import pytest; print(pytest.__version__)"})
    assert not any("/ours" in folder for folder in runtime.folders)
    assert list(Path(runtime.path).glob("lent/_pytest/__pycache__/python.*.pyc"))
    assert machine.output() == pytest.__version__
