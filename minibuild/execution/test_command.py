"""Builds the command of a test as Bazel specifies it: its arguments, its working folder and its environment."""

from __future__ import annotations

import posixpath
import shlex
from typing import NamedTuple

from minibuild.actions.artifacts import Inputs, Invocation
from minibuild.actions.depsets import EMPTY
from minibuild.actions.plan import COVERAGE_LIBRARY, Plan, Test
from minibuild.execution.commands import HOME, OUT, PYTHON_BIN, ROOT, SYSTEM_PATH, TMP, Command
from minibuild.execution.devices.inventory import Inventory
from minibuild.execution.local.launch import Preload
from minibuild.execution.placement import place
from minibuild.execution.requirements import requirements_of_test
from minibuild.execution.settings import TIMEOUTS, ExecutionSettings, TestSettings
from minibuild.python.stub import ADDED_OPTIONS

# Some libraries find their data by this ending. The name is the same for every test, so that trees differ little.
RUNFILES = "test.runfiles"

# Shards that order a set differently could share out its cases so that some never run. Repeated runs vary the seed.
PYTHON_START = {"LC_CTYPE": "C.UTF-8", "PYTHONHASHSEED": "0"}

# The files that a test may leave under OUT.
XML = "test.xml"
REPORT = "test.report"
UNDECLARED_OUTPUTS = "test.outputs"
WARNINGS = "test.warnings"
SHARD_STATUS = "test.shard"
PREMATURE_EXIT = "test.exited_prematurely"
INFRASTRUCTURE_FAILURE = "test.infrastructure_failure"
COVERAGE = "test.coverage"
_ANNOTATIONS = "test.outputs_manifest"


class Part(NamedTuple):
    """One shard of one run of a test. Both count from 0."""

    shard: int = 0
    shards: int = 1
    run: int = 0
    runs: int = 1

    def describe(self, separator: str, joint: str) -> str:
        counts = (("shard", self.shard, self.shards), ("run", self.run, self.runs))
        return joint.join(
            separator.join((word, str(n + 1), "of", str(total))) for word, n, total in counts if total > 1
        )


def server_variables(settings: ExecutionSettings) -> dict[str, str]:
    """A job can be forked from the server if the variables that Python reads at its start are the same as these."""
    return {**PYTHON_START, **settings.action_env, **settings.testing.env}


def inputs_of(test: Test, plan: Plan) -> Inputs:
    runfiles, added = test.invocation.program.runfiles, plan.added_runfiles
    return Inputs(EMPTY, ((RUNFILES, runfiles.merge_all(added) if added else runfiles),))


def shard_count(test: Test, testing: TestSettings) -> int:
    count = max(test.shard_count if testing.shards is None else testing.shards, 1)
    return min(count, len(test.cases)) if test.only_failed_cases else count


def judged_by(testing: TestSettings) -> dict[str, object]:
    """What decides a verdict without the test seeing it."""
    withdrawn = {"the variables that --test_env takes back": testing.withdrawn_env} if testing.withdrawn_env else {}
    return {"the checking of cases and shards": (testing.check_cases, testing.check_sharding), **withdrawn}


def command_for(
    test: Test, part: Part, inputs: Inputs, plan: Plan, settings: ExecutionSettings, devices: Inventory
) -> Command:
    testing, invocation = settings.testing, test.invocation
    runfiles = f"{ROOT}/{RUNFILES}"
    venv = f"{runfiles}/{invocation.program.venv}" if invocation.program.venv else None
    requirements = place(
        requirements_of_test(test.tags), test.tags, True, test.exec_properties, settings.remote_execution
    )
    is_local = requirements.platform is None
    coverage = {"COVERAGE_DIR": f"{OUT}/{COVERAGE}", "MINIBUILD_COVERAGE": f"{runfiles}/{COVERAGE_LIBRARY}"}
    env = {
        **({"TERM": settings.client_env.get("TERM", "dumb")} if testing.debug else {}),
        "HOME": HOME,
        **PYTHON_START,
        **({"PYTHONHASHSEED": str(part.run + 1)} if part.runs > 1 else {}),
        "LOGNAME": "minibuild",
        "MINIBUILD_TEST_REPORT": f"{OUT}/{REPORT}",
        "PATH": f"{f'{venv}/bin' if venv else PYTHON_BIN}:{SYSTEM_PATH}",
        "TZ": "UTC",
        "USER": "minibuild",
        **(devices.default_variables(requirements.device) if is_local else {}),
        **settings.action_env,
        **testing.env,
        **invocation.env,
        **{name: settings.client_env[name] for name in invocation.env_inherit if name in settings.client_env},
        **devices.fixed_variables(requirements.device),
        **variables_of(test, runfiles, plan.workspace_name, testing),
        **_variables_of_part(part, testing.env.get("TEST_RANDOM_SEED")),
        **(coverage if plan.coverage_library else {}),
    }
    is_wrapped, path = bool(testing.run_under or plan.wrapper), invocation.program.executable.runfiles_path
    program = _from_working_folder(path, plan.workspace_name) if is_wrapped else f"{runfiles}/{path}"
    needs_stub = is_wrapped or "no-fork" in test.tags or ADDED_OPTIONS in env
    forked = is_local and venv is not None and testing.fork and not needs_stub
    return Command(
        inputs,
        wrap((program, *invocation.args, *testing.args), testing.run_under, plan.wrapper, runfiles),
        env,
        requirements._replace(cacheable=False) if testing.debug else requirements,
        cwd=f"{RUNFILES}/{plan.workspace_name}",
        folders=(UNDECLARED_OUTPUTS, _ANNOTATIONS, *([COVERAGE] if plan.coverage_library else ())),
        timeout=None if testing.debug else _seconds_allowed(test, testing),
        venv=venv if forked else None,
        preload=Preload(testing.preload) if forked and testing.preload else None,
        on_terminal=testing.debug,
        observe=testing.by_reads and requirements.cacheable and not testing.debug,
    )


def _from_working_folder(path: str, workspace_name: str) -> str:
    """Wrappers join this to a folder, or run it. Without a slash, a shell would look for it on PATH."""
    relative = posixpath.relpath(f"/{path}", f"/{workspace_name}")
    return relative if "/" in relative else f"./{relative}"


def _seconds_allowed(test: Test, testing: TestSettings) -> int:
    """--test_timeout outranks the project's settings."""
    return test.seconds if test.seconds and testing.timeouts == TIMEOUTS else testing.timeouts[test.timeout]


def wrap(argv: tuple[str, ...], run_under: str | None, wrapper: Invocation | None, runfiles: str) -> tuple[str, ...]:
    if wrapper:
        return (f"{runfiles}/{wrapper.program.executable.runfiles_path}", *shlex.split(run_under or ""), *argv)
    return ("/bin/bash", "-c", f'{run_under} "$@"', "run_under", *argv) if run_under else argv


def variables_of(test: Test, runfiles: str, workspace_name: str, testing: TestSettings) -> dict[str, str]:
    """The variables that neither the target nor the user can change."""
    return {
        **({"TESTBRIDGE_TEST_ONLY": testing.filter} if testing.filter else {}),
        **({"TESTBRIDGE_TEST_RUNNER_FAIL_FAST": "1"} if testing.fail_fast else {}),
        **({"MINIBUILD_TEST_CASES": "\n".join(test.cases)} if test.cases else {}),
        **(testing.cases.variables() if test.invocation.program.venv else {}),
        "BAZEL_TEST": "1",
        "GTEST_TMP_DIR": TMP,
        "JAVA_RUNFILES": runfiles,
        "PWD": f"{runfiles}/{workspace_name}",
        "PYTHON_RUNFILES": runfiles,
        "RUNFILES_DIR": runfiles,
        "RUN_UNDER_RUNFILES": "1",
        "TEST_BINARY": test.invocation.program.executable.short_path,
        "TEST_INFRASTRUCTURE_FAILURE_FILE": f"{OUT}/{INFRASTRUCTURE_FAILURE}",
        "TEST_LOGSPLITTER_OUTPUT_FILE": f"{OUT}/test.splitlogs",
        "TEST_PREMATURE_EXIT_FILE": f"{OUT}/{PREMATURE_EXIT}",
        "TEST_SIZE": test.size,
        "TEST_SRCDIR": runfiles,
        "TEST_TARGET": str(test.label),
        "TEST_TIMEOUT": str(_seconds_allowed(test, testing)),
        "TEST_TMPDIR": TMP,
        "TEST_UNDECLARED_OUTPUTS_ANNOTATIONS_DIR": f"{OUT}/{_ANNOTATIONS}",
        "TEST_UNDECLARED_OUTPUTS_DIR": f"{OUT}/{UNDECLARED_OUTPUTS}",
        "TEST_UNUSED_RUNFILES_LOG_FILE": f"{OUT}/test.unused_runfiles_log",
        "TEST_WARNINGS_OUTPUT_FILE": f"{OUT}/{WARNINGS}",
        "TEST_WORKSPACE": workspace_name,
        "XML_OUTPUT_FILE": f"{OUT}/{XML}",
    }


def _variables_of_part(part: Part, seed: str | None) -> dict[str, str]:
    variables = {}
    if part.shards > 1:
        for prefix in ("TEST", "GTEST"):
            variables[f"{prefix}_SHARD_INDEX"] = str(part.shard)
            variables[f"{prefix}_TOTAL_SHARDS"] = str(part.shards)
            variables[f"{prefix}_SHARD_STATUS_FILE"] = f"{OUT}/{SHARD_STATUS}"
    if part.runs > 1:
        variables["TEST_RUN_NUMBER"] = str(part.run + 1)
        variables["TEST_RANDOM_SEED"] = seed or str(part.run + 1)
    return variables
