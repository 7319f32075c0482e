"""Turns flags into the plain settings that each stage takes, so that no stage knows of the command line."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterable, Mapping

from minibuild.analysis.configuration import Configuration
from minibuild.analysis.selection import BuildRequest
from minibuild.cli import remotes
from minibuild.cli.options import values
from minibuild.cli.options.flags import Options
from minibuild.errors import UsageError
from minibuild.execution.settings import TIMEOUTS, ExecutionSettings, PerTarget, TestSettings
from minibuild.loading.overrides import Prebuilt

_REMOTE_JOBS = 50


def request(options: Options, patterns: tuple[str, ...], folder: str, run_tests: bool, coverage: bool) -> BuildRequest:
    return BuildRequest(
        patterns=patterns,
        folder=folder,
        run_tests=run_tests,
        tests_only=options.build_tests_only,
        build_tag_filters=options.build_tag_filters,
        test_tag_filters=options.test_tag_filters,
        test_size_filters=options.test_size_filters,
        test_timeout_filters=options.test_timeout_filters,
        wrapper=_run_under(options)[0],
        coverage=coverage,
    )


def configuration(options: Options, prebuilt: Prebuilt) -> Configuration:
    return Configuration(
        compilation_mode=options.compilation_mode,
        defines=dict(options.define),
        build_settings=options.build_settings,
        foreign_flags=options.foreign,
        platform=options.platforms or Configuration.platform,
        check_visibility=options.check_visibility,
        explicit_init_py=options.incompatible_default_to_explicit_init_py,
        test_harness=options.test_harness,
        prebuilt=prebuilt,
        execution_platform=_execution_platform(options) if options.remote_executor else "",
    )


def settings(
    options: Options, environ: Mapping[str, str], materialise_runfiles: bool, preload: tuple[str, ...] = ()
) -> ExecutionSettings:
    streamed = options.test_output == "streamed"
    resources = {"cpu": values.host_cpus(), "memory": values.host_memory(), **dict(options.local_resources)}
    jobs = max(math.floor(options.jobs or max(resources["cpu"], _REMOTE_JOBS if options.remote_executor else 1)), 1)
    test_jobs = 1 if streamed else max(math.floor(options.local_test_jobs or jobs), 1)
    chosen = options.test_timeout or (None,) * len(TIMEOUTS)
    testing = TestSettings(
        args=options.test_arg,
        env=_environment(options.test_env, environ),
        filter=options.test_filter,
        timeouts={name: seconds or TIMEOUTS[name] for name, seconds in zip(TIMEOUTS, chosen, strict=True)},
        use_cache=options.cache_test_results is not False,
        runs=PerTarget(options.runs_per_test),
        runs_detect_flakes=options.runs_per_test_detects_flakes,
        attempts=PerTarget(options.flaky_test_attempts),
        shards=0 if streamed else options.test_sharding_strategy,
        check_sharding=options.incompatible_check_sharding_support,
        check_cases=options.test_harness,
        fail_fast=options.test_runner_fail_fast,
        keep_going=options.test_keep_going,
        run_under=_run_under(options)[1],
        fork=options.fork_tests,
        preload=preload,
        debug=options.debug,
        shell=options.debug_shell,
    )
    return ExecutionSettings(
        resources={**resources, "jobs": jobs, "test_jobs": test_jobs},
        client_env=environ,
        action_env=_environment(options.action_env, environ),
        keep_going=options.keep_going,
        stream_output=streamed,
        explain=bool(options.explain),
        materialise_runfiles=materialise_runfiles,
        testing=testing,
        remote_cache=remotes.caching(options),
        remote_execution=remotes.execution(options),
    )


def _execution_platform(options: Options) -> str:
    """There are no toolchains to choose among several by."""
    named = (options.foreign.get(flag, ("",))[-1] for flag in ("extra_execution_platforms", "host_platform"))
    return next(filter(None, named), "").partition(",")[0]


def _environment(variables: Iterable[tuple[str, str | None]], environ: Mapping[str, str]) -> dict[str, str]:
    chosen = {name: environ.get(name) if value is None else value for name, value in variables}
    return {name: value for name, value in chosen.items() if value is not None}


def _run_under(options: Options) -> tuple[str | None, str | None]:
    """Splits the flag into the target that it starts with, if it does, and the rest."""
    first, _, rest = (options.run_under or "").strip().partition(" ")
    if not first.startswith(("//", "@", ":")):
        return None, options.run_under
    try:
        shlex.split(rest)
    except ValueError as error:
        raise UsageError(f"cannot split --run_under into words: {str(error).lower()}") from None
    return first, rest
