"""Turns flags into the plain settings that each stage takes, so that no stage knows of the command line."""

from __future__ import annotations

import math
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping

from minibuild.analysis.configuration import HOST_PLATFORM, BuildRequest, Configuration
from minibuild.cli.commands import find_command
from minibuild.cli.options import profiles, values
from minibuild.cli.options.config import Config, read_config
from minibuild.cli.options.flags import COMPILER_FLAGS, Options
from minibuild.cli.options.parser import Arguments
from minibuild.driver.settings import Narrowing, Settings
from minibuild.errors import Location, UsageError
from minibuild.execution.case_options import CaseOptions
from minibuild.execution.host.levels import Level
from minibuild.execution.local.launch import Limits, Mount
from minibuild.execution.settings import (
    TIMEOUTS,
    DeviceSettings,
    ExecutionSettings,
    MachineSettings,
    PerTarget,
    SandboxSettings,
    TestSettings,
)
from minibuild.loading.overrides import (
    Fetching,
    LoadingSettings,
    Prebuilt,
    Project,
    RegistrySettings,
    RepositoryOverride,
)
from minibuild.loading.paths import named_paths
from minibuild.loading.root import find_root, is_project
from minibuild.text_files import read_text

_CENTRAL_REGISTRY = "https://bcr.bazel.build"
_MOST_JOBS = 5000
"""As in Bazel, more is no error. Each remote job has a thread."""
_REMOTE_JOBS = 50


def settings(arguments: Arguments, move: Callable[[str], str] = str) -> Settings:
    """`move` maps each path of the checkout to that of another copy, whose files then count."""
    options, checkout = arguments.options, find_root()
    root = move(checkout)
    config = read_config(root, options.profile, move)
    prebuilt = _prebuilt(options, config)
    timings = tuple(map(os.path.abspath, options.partition_timings))
    request = _request(arguments, checkout)
    named, for_pytest = named_paths(request.patterns, request.folder), (*options.test_arg, *options.pytest_arg)
    project = Project(config.tests, named, for_pytest) if is_project(checkout) else None
    return Settings(
        request,
        Narrowing(
            options.partition,
            timings,
            bool(options.last_failed),
            options.changed_since,
            only_failed_cases=options.last_failed == "cases",
            has_arguments=bool(options.typed & {"test_arg", "pytest_arg"}),
        ),
        _loading(options, config, root, prebuilt, move)._replace(project=project),
        _configuration(options, os.environ, prebuilt),
        machine(options, config)._replace(is_project=bool(project)),
        _execution(options, os.environ, arguments.command in ("build", "run"), config.preload, bool(project)),
        options.disk_cache,
        options.cache_limit,
        tuple(arguments.settings_files),
        for_copy=lambda other: settings(arguments.again(other), other),
        suggested_profile=lambda: None if config.paths else profiles.recognise(root),
    )


def machine(options: Options, config: Config) -> MachineSettings:
    python = options.python
    if python and ("/" in python or os.path.isdir(python)):
        python = os.path.abspath(os.path.expanduser(python))
    mounts = [Mount(source, target) for source, target in options.sandbox_add_mount_pair]
    mounts += [Mount(path, path, writable=True) for path in options.sandbox_writable_path]
    level = None if options.sandbox_level == "auto" else Level(options.sandbox_level)
    limits = Limits(**{name: value for name in Limits._fields if (value := getattr(options, name)) is not None})
    declared = config.local_devices if options.local_devices is None else options.local_devices
    elsewhere = (options.remote_devices or options.device) if options.remote_executor else ()
    return MachineSettings(
        python or config.python,
        SandboxSettings(level, options.sandbox_default_allow_network, tuple(mounts), limits),
        DeviceSettings(declared, options.device, options.tests_per_device, elsewhere),
        not options.repository_disable_download,
    )


def _prebuilt(options: Options, config: Config) -> Prebuilt:
    wheels = {wheel.name: wheel for wheel in config.prebuilt.wheels}
    for name, requirement in options.prebuilt:
        if name not in wheels:
            hint = f"it has {', '.join(wheels)}" if wheels else "it is a table of minibuild.toml, or of a profile"
            raise UsageError(f"[prebuilt] has no entry '{name}'", hint=hint)
        wheels[name] = wheels[name]._replace(distribution=requirement, location=Location("--prebuilt"))
    return config.prebuilt._replace(wheels=tuple(wheels.values()))


def _loading(
    options: Options, config: Config, root: str, prebuilt: Prebuilt, move: Callable[[str], str]
) -> LoadingSettings:
    overrides = dict(config.repositories)
    for name, path in (*options.override_module, *options.override_repository):
        folder = move(os.path.abspath(os.path.expanduser(path)))
        overrides[name.lstrip("@")] = RepositoryOverride(Location("the command line"), folder)
    return LoadingSettings(
        root,
        overrides,
        prebuilt.wheels,
        downloads=options.fetch and not options.repository_disable_download,
        fetching=_fetching(options, root),
        registries=RegistrySettings(_registries(options, root), options.lockfile_mode != "off"),
        use_modules=options.foreign.get("enable_bzlmod", ("true",))[-1] != "false",
        ignore_dev_dependency=options.foreign.get("ignore_dev_dependency", ("false",))[-1] == "true",
        deleted_packages=tuple(name.strip("/") for names in options.deleted_packages for name in names),
        allow_empty_globs=not options.incompatible_disallow_empty_glob,
    )


def _patterns(arguments: Arguments) -> tuple[str, ...]:
    path = arguments.options.target_pattern_file
    if arguments.command == "run":
        return tuple(arguments.words[:1])
    if not path or not find_command(arguments.command).takes_targets:
        return tuple(arguments.words)
    if arguments.words:
        raise UsageError("targets were given both on the command line and in --target_pattern_file")
    try:
        lines = read_text(path, path, UsageError, may_be_pipe=True).split("\n")
    except OSError as error:
        raise UsageError(f"cannot read --target_pattern_file {path}: {error.strerror}") from None
    return tuple(pattern for line in lines if (pattern := line.partition("#")[0].strip()))


def _relative(pattern: str, checkout: str, run_tests: bool) -> str:
    """Editors and tracebacks give whole paths and lines, and reports give node ids that start at the root."""
    minus = "-" if pattern.startswith("-") else ""
    path, separator, case = pattern.removeprefix("-").partition("::")
    if run_tests and (place := re.fullmatch(r"(.*\.py):\d+:?", path)) and os.path.isfile(place[1]):
        return _relative(minus + place[1], checkout, run_tests)
    if run_tests and (case or path.endswith(".py")) and not os.path.lexists(path):
        path = whole if os.path.isfile(whole := os.path.join(checkout, path)) else path
    if path.startswith("/") and not path.startswith("//"):
        folder, name = os.path.split(path)
        # A test's file may itself be a link, and then has the name of the link.
        for real in (os.path.join(os.path.realpath(folder), name), os.path.realpath(path)):
            if f"{real}/".startswith(f"{checkout}/"):
                return minus + os.path.relpath(real) + separator + case
    return pattern


def _request(arguments: Arguments, checkout: str) -> BuildRequest:
    options, run_tests = arguments.options, arguments.command in ("test", "coverage")
    patterns = tuple(_relative(pattern, checkout, run_tests) for pattern in _patterns(arguments))
    if arguments.command in ("fetch", "ide") and not (patterns or options.repo):
        patterns = ("//...",)
    if run_tests and not (patterns or options.last_failed or options.target_pattern_file):
        patterns = ("...",)
    return BuildRequest(
        patterns=patterns,
        folder=os.getcwd()[len(checkout) :].lstrip("/"),
        run_tests=run_tests,
        tests_only=options.build_tests_only,
        build_tag_filters=options.build_tag_filters,
        test_tag_filters=options.test_tag_filters,
        test_size_filters=options.test_size_filters,
        test_timeout_filters=options.test_timeout_filters,
        wrapper=_run_under(options)[0],
        coverage=arguments.command == "coverage",
        analyse_only=options.foreign.get("build", ("true",))[-1] == "false",
        after_k=options.after_k if options.after_k in patterns else "",
    )


def _configuration(options: Options, environ: Mapping[str, str], prebuilt: Prebuilt) -> Configuration:
    return Configuration(
        compilation_mode=options.compilation_mode,
        defines=dict(options.define),
        build_settings=options.build_settings,
        foreign_flags={
            **options.foreign,
            **{name: given for name in COMPILER_FLAGS if (given := getattr(options, name))},
        },
        compile_cc=options.compile_cc,
        platform=options.platforms or HOST_PLATFORM,
        check_visibility=options.check_visibility,
        explicit_init_py=options.incompatible_default_to_explicit_init_py,
        test_harness=options.test_harness,
        action_env=_environment(options.action_env, environ),
        test_env=_environment(options.test_env, environ),
        prebuilt=prebuilt,
        execution_platform=_execution_platform(options) if options.remote_executor else "",
    )


def _execution(
    options: Options, environ: Mapping[str, str], materialise_runfiles: bool, preload: tuple[str, ...], in_project: bool
) -> ExecutionSettings:
    streamed = options.test_output == "streamed"
    resources = {"cpu": values.host_cpus(), "memory": values.host_memory(), **dict(options.local_resources)}
    jobs = max(math.floor(options.jobs or max(resources["cpu"], _REMOTE_JOBS if options.remote_executor else 1)), 1)
    jobs = min(jobs, _MOST_JOBS)
    test_jobs = 1 if streamed else max(math.floor(options.local_test_jobs or jobs), 1)
    chosen = options.test_timeout or (None,) * len(TIMEOUTS)
    testing = TestSettings(
        args=options.test_arg,
        env=_environment(options.test_env, environ),
        withdrawn_env=tuple(sorted({name[1:] for name, _ in options.test_env if name.startswith("=")})),
        filter=options.test_filter,
        cases=_case_options(options),
        timeouts={name: seconds or TIMEOUTS[name] for name, seconds in zip(TIMEOUTS, chosen, strict=True)},
        use_cache=options.cache_test_results is not False,
        by_reads=options.rerun == "read" or (options.rerun == "auto" and in_project),
        runs=PerTarget(options.runs_per_test),
        runs_detect_flakes=options.runs_per_test_detects_flakes,
        attempts=PerTarget(options.flaky_test_attempts),
        shards=0 if streamed or options.collect_only else options.test_sharding_strategy,
        check_sharding=options.incompatible_check_sharding_support,
        check_cases=options.test_harness,
        fail_fast=options.test_runner_fail_fast,
        keep_going=options.test_keep_going,
        run_under=_run_under(options)[1],
        fork=options.fork_tests,
        preload=preload if options.preload_modules else (),
        may_preload=options.preload_modules and options.fork_tests,
        debug=options.debug,
        shell=options.debug_shell,
    )
    remote_cache = remote_execution = None
    if options.remote_cache or options.remote_executor:
        from minibuild.cli import remotes

        remote_cache, remote_execution = remotes.caching(options), remotes.execution(options)
    return ExecutionSettings(
        resources={**resources, "jobs": jobs, "test_jobs": test_jobs},
        action_env=_environment(options.action_env, environ),
        keep_going=options.keep_going,
        stream_output=streamed,
        explain=bool(options.explain),
        failed_first=options.failed_first,
        materialise_runfiles=materialise_runfiles,
        testing=testing,
        remote_cache=remote_cache,
        remote_execution=remote_execution,
    )


def _case_options(options: Options) -> CaseOptions:
    needing_harness = ("test_keywords", "test_marks", "pytest_arg", "pdb", "collect_only")
    if not options.test_harness and (flag := next((name for name in needing_harness if getattr(options, name)), None)):
        raise UsageError(f"--{flag} does not work with --notest_harness", hint="use --test_arg, or --test_harness")
    return CaseOptions(
        options.test_keywords,
        options.test_marks,
        options.pytest_arg,
        options.maxfail,
        options.pdb,
        options.collect_only,
    )


def _execution_platform(options: Options) -> str:
    """Remote actions have the properties of one platform, whichever toolchains they use."""
    named = (options.foreign.get(flag, ("",))[-1] for flag in ("extra_execution_platforms", "host_platform"))
    return next(filter(None, named), "").partition(",")[0]


def _environment(variables: Iterable[tuple[str, str | None]], environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in _chosen(variables, environ).items() if value is not None}


def _chosen(variables: Iterable[tuple[str, str | None]], environ: Mapping[str, str]) -> dict[str, str | None]:
    """The last mention of a name decides. `=NAME` is in no environment, and so comes to None."""
    return {name.removeprefix("="): environ.get(name) if value is None else value for name, value in variables}


def _registries(options: Options, root: str) -> tuple[str, ...]:
    try:
        urls = options.registry or (values.registry(os.environ.get("MINIBUILD_REGISTRY", _CENTRAL_REGISTRY)),)
    except ValueError as error:
        raise UsageError(f"MINIBUILD_REGISTRY must be empty, or {error}") from None
    # An empty one drops those before it, so that the command line can undo a .bazelrc.
    start = max((place + 1 for place, url in enumerate(urls) if not url), default=0)
    return tuple(url.replace("%workspace%", root) for url in urls[start:])


def _fetching(options: Options, root: str) -> Fetching:
    # Before Bazel 9, a value that --action_env sets reaches repository rules too.
    for_actions = () if _is_on(options, "incompatible_repo_env_ignores_action_env") else options.action_env
    values_set = {name.removeprefix("="): value for name, value in for_actions}
    inherited = {name: value for name, value in values_set.items() if value is not None}
    scale = options.foreign.get("experimental_scale_timeouts", ("1",))[-1]
    own = [(name, value and value.replace("%bazel_workspace%", root)) for name, value in options.repo_env]
    return Fetching(
        repo_env={**inherited, **_chosen(own, os.environ)},
        inherits_environ=not _is_on(options, "experimental_strict_repo_env"),
        runs_programs=options.fetch,
        timeout_scale=float(scale) if re.fullmatch(r"\d{1,9}(\.\d*)?", scale) else 1,
        force=options.force,
        only_configure=options.configure,
    )


def _is_on(options: Options, foreign_switch: str) -> bool:
    return options.foreign.get(foreign_switch) == ("true",)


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
