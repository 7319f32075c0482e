"""What `minibuild coverage` adds to a plan, and which of its sources are reported on."""

from __future__ import annotations

import os
from collections.abc import Callable
from importlib.util import find_spec

from minibuild.actions.artifacts import File, Placement, Runfiles, Source
from minibuild.actions.plan import COVERAGE_LIBRARY, Plan
from minibuild.errors import BuildError
from minibuild.loading.labels import Label, PackageId
from minibuild.starlark import Depset


def coverage_library() -> Runfiles:
    """minibuild's own coverage.py, as inputs like any others: they are in the key, and go wherever the test does."""
    spec = find_spec("coverage")
    if spec is None or not spec.submodule_search_locations:
        raise BuildError("the package coverage is missing", hint="install minibuild again")
    [folder] = spec.submodule_search_locations
    owner = Label(PackageId(COVERAGE_LIBRARY, ""), "coverage")
    names = sorted(name for name in os.listdir(folder) if name.endswith((".py", ".so")))
    files = [File(owner, f"coverage/{name}", "", "", Source(f"{folder}/{name}")) for name in names]
    return Runfiles(root_symlinks=Depset([Placement(file.runfiles_path, file) for file in files]))


def measured_sources(plan: Plan, is_wanted: Callable[[str], bool], with_tests: bool) -> dict[str, str]:
    """Maps the runfiles path of each Python source of the main repository that a test can import to its own path."""
    own = set() if with_tests else {file for test in plan.tests for file in test.files.to_list()}
    reached = Depset((), [test.invocation.program.runfiles.files for test in plan.tests])
    return {
        file.runfiles_path: file.origin.absolute_path
        for file in reached.to_list()
        if isinstance(file.origin, Source) and file.extension == "py" and not file.owner.repo_name
        if file not in own and is_wanted(str(file.owner))
    }
