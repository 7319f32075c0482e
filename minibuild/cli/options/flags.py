"""The table of flags. Parsing, help and the reference in the manual all come from it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

from minibuild.cli.options import case_expressions, values
from minibuild.cli.options.values import boolean, choice, tristate, words

T = TypeVar("T")
U = TypeVar("U")


class Flag(Generic[T]):
    """One row of the table. Read from an `Options`, it gives the flag's value."""

    def __init__(
        self, group: str, read: Callable[[str], object], default: T, argument: str, help: str, repeats: bool, short: str
    ) -> None:
        self.group = group
        self.read = read
        self.default = default
        self.argument = argument
        """How help shows its value. Empty for a switch, which takes none and has a `no` form."""
        self.help = help
        self.repeats = repeats
        self.short = short

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, options: Options, owner: type) -> T:
        return cast(T, options.given.get(self.name, self.default))


class _Group:
    def __init__(self, name: str) -> None:
        self._name = name

    def switch(self, default: bool, help: str, short: str = "") -> Flag[bool]:
        return Flag(self._name, boolean, default, "", help, False, short)

    def auto(self, help: str, short: str = "") -> Flag[bool | None]:
        return Flag(self._name, tristate, None, "", help, False, short)

    def one(self, argument: str, read: Callable[[str], T], default: U, help: str, short: str = "") -> Flag[T | U]:
        return Flag(self._name, read, default, argument, help, False, short)

    def of(self, choices: str, help: str, short: str = "") -> Flag[str]:
        """The first of the choices is the default."""
        return self.one(choices, choice(*choices.split("|")), choices.partition("|")[0], help, short)

    def many(self, argument: str, read: Callable[[str], T], help: str) -> Flag[tuple[T, ...]]:
        return Flag(self._name, read, (), argument, help, True, "")


_general, _build, _sandbox, _test = map(_Group, ("general", "build", "sandbox", "test"))
_device, _query, _clean, _cache = map(_Group, ("device", "query", "clean", "cache"))
_workflow, _report, _coverage, _check, _remote = map(_Group, ("workflow", "report", "coverage", "check", "remote"))
_fetch, _ide = map(_Group, ("fetch", "ide"))
_NONE: tuple[str, ...] = ()
COMPILER_FLAGS = tuple(
    prefix + name for name in ("conlyopt", "copt", "cxxopt", "linkopt", "per_file_copt") for prefix in ("", "host_")
)


class Options:
    """The flags of one command."""

    def __init__(self) -> None:
        self.given: dict[str, Any] = {}
        self.build_settings: tuple[tuple[str, str | None], ...] = ()
        """Each label as it was written, with its value. None stands for a flag without one."""
        self.foreign: dict[str, tuple[str, ...]] = {}
        """The values of those flags of Bazel that are not in this table. A config_setting may test them."""
        self.typed: set[str] = set()
        """The flags whose values come from the command line itself."""
        self.after_k = ""
        """The word after -k, which a user of pytest may have meant for its value."""

    @property
    def cache_limit(self) -> int:
        return 10 * 2**30 if self.cache_size is None else self.cache_size

    python = _general.one("PATH", str, None, "The interpreter: a path, a virtual environment, a command or a version.")
    config = _general.many("NAME", str, "Insert the flags of the .bazelrc lines that have this name.")
    announce_rc = _general.switch(False, "Show which flags come from which file.")
    enable_platform_specific_config = _general.switch(False, "Insert the config named after the system, such as linux.")
    flag_alias = _general.many("NAME=LABEL", values.assignment, "Let --NAME stand for a build setting.")
    profile = _general.one(
        "NAME|FILE", str, None, "A bundled profile, or a minibuild.toml, to lay over the workspace's own."
    )
    prebuilt = _general.many("NAME=REQUIREMENT", values.assignment, "Choose another wheel for an entry of [prebuilt].")
    override_repository = _general.many("NAME=PATH", values.assignment, "Take a repository from a folder.")
    override_module = _general.many("NAME=PATH", values.assignment, "Take a module from a folder.")
    registry = _general.many(
        "URL", values.registry, "Look for modules here, in order. The default is Bazel's central one."
    )
    lockfile_mode = _general.of("update|refresh|error|off", "`off` ignores the checksums in MODULE.bazel.lock.")
    repository_disable_download = _general.switch(False, "Download no archive and no Python, and clone nothing.")
    repo_env = _general.many("NAME[=VALUE]", values.variable, "Give repository rules and extensions a variable.")
    fetch = _general.switch(True, "Download what repositories need, and run the programs of their rules.")
    deleted_packages = _general.many("PACKAGES", words, "Treat these folders as if they had no BUILD file.")
    keep_going = _general.switch(False, "After an error, go on with every target that does not depend on it.", "k")
    incompatible_disallow_empty_glob = _general.switch(False, "Make a glob that matches nothing an error.")
    color = _general.auto("Colour the output. The default is to do so on a terminal, unless NO_COLOR is set.")
    curses = _general.auto("Show live progress. The default is to do so on a terminal.")

    cache_size = _cache.one(
        "SIZE", values.size, None, "How much the cache, and the disk cache, may each hold. The default is 10G."
    )
    disk_cache = _cache.one("FOLDER", str, "", "Also keep results in this folder, which CI can save and restore.")

    target_pattern_file = _build.one("FILE", str, None, "Read the target patterns from this file, one a line.")
    jobs = _build.one(
        "N",
        values.amount,
        0,
        "How many processes run at once. The default is one a core, and 50 with --remote_executor.",
        "j",
    )
    local_resources = _build.many(
        "NAME=N", values.resource, "How much there is of cpu, of memory (MiB), or of a resource that tags name."
    )
    define = _build.many("NAME=VALUE", values.assignment, "Set a Make variable, which config_setting can test.")
    compilation_mode = _build.of("fastbuild|dbg|opt", "How C and C++ are compiled. A config_setting can test it.", "c")
    compile_cc = _build.switch(True, "Build C and C++. Without it, the tests that need them are skipped.")
    copt = _build.many("FLAG", str, "Pass a flag to each compile of C, C++ and assembler.")
    host_copt = _build.many("FLAG", str, "The same as --copt, for tools.")
    conlyopt = _build.many("FLAG", str, "Pass a flag to each compile of C.")
    host_conlyopt = _build.many("FLAG", str, "The same as --conlyopt, for tools.")
    cxxopt = _build.many("FLAG", str, "Pass a flag to each compile of C++.")
    host_cxxopt = _build.many("FLAG", str, "The same as --cxxopt, for tools.")
    linkopt = _build.many("FLAG", str, "Pass a flag to each link.")
    host_linkopt = _build.many("FLAG", str, "The same as --linkopt, for tools.")
    per_file_copt = _build.many("REGEXES@FLAGS", str, "Pass flags to the compiles whose label or path matches.")
    host_per_file_copt = _build.many("REGEXES@FLAGS", str, "The same as --per_file_copt, for tools.")
    platforms = _build.one("LABEL", str, "", "The platform whose constraints hold. The default is this machine.")
    action_env = _build.many("NAME[=VALUE]", values.variable, "Give build actions and tests a variable.")
    build_tests_only = _build.switch(False, "Leave out targets that are not tests, and tests that a filter drops.")
    build_tag_filters = _build.one("TAGS", words, _NONE, "Build only targets with one of these tags and no -tag.")
    run_under = _build.one("COMMAND", str, None, "Start tests and programs under this command or target.")
    explain = _build.one(
        "", values.switch_or_path, False, "Say why each action or test runs. --explain=FILE writes that to a file."
    )
    verbose_explanations = _build.switch(False, "Name every changed input, not just the first few.")
    check_visibility = _build.switch(True, "Refuse dependencies on targets that are not visible.")
    incompatible_default_to_explicit_init_py = _build.switch(False, "Add no empty __init__.py files to runfiles.")
    test_harness = _build.switch(
        True, "Shard, filter, start and check unittest and pytest cases. Without it, only the exit status counts."
    )

    sandbox_level = _sandbox.of("auto|namespaces|landlock|process", "Demand this level, rather than the strongest.")
    sandbox_default_allow_network = _sandbox.switch(False, "Open the network to all that is not tagged block-network.")
    sandbox_add_mount_pair = _sandbox.many("PATH[:TARGET]", values.mount_pair, "Show a path of the host, read-only.")
    sandbox_writable_path = _sandbox.many("PATH", values.absolute_path, "Show a folder of the host, writable.")
    max_log_size = _sandbox.one("SIZE", values.size, None, "Keep the two ends of a longer log. The default is 32M.")
    max_processes = _sandbox.one(
        "N", values.positive, None, "Stop a job that has more processes and threads at once. The default is 10000."
    )
    max_files_in_memory = _sandbox.one(
        "SIZE",
        values.size,
        None,
        "Stop a job that keeps more in its working folder and /dev/shm. The default is a quarter of the memory.",
    )

    device = _device.one("KINDS", values.device_kinds, _NONE, "Run only tests for these of cpu, cuda and tpu.")
    local_devices = _device.one(
        "KIND:N,...|none", values.inventory, None, "Declare the devices, instead of detecting them."
    )
    tests_per_device = _device.one("N", values.slots, 1, "How many tests share one CUDA device.")

    test_output = _test.of("summary|errors|all|streamed", "Whose logs to print. `streamed` runs one test at a time.")
    test_summary = _test.of("short|terse|detailed|testcase|none", "How much the closing table says.")
    test_filter = _test.one("FILTER", str, None, "Run only the cases that match.")
    test_keywords = _test.one(
        "EXPRESSION", case_expressions.keywords, None, "Run only the cases whose names fit, as with pytest's -k."
    )
    test_marks = _test.one(
        "EXPRESSION", case_expressions.marks, None, "Run only the cases whose marks fit, as with pytest's -m."
    )
    pytest_arg = _test.many("ARGUMENT", str, "Pass an argument to pytest, in the tests that it runs.")
    test_arg = _test.many("ARGUMENT", str, "Pass an argument to every test.")
    test_env = _test.many("NAME[=VALUE]", values.variable, "Give tests a variable, by default with your own value.")
    test_timeout = _test.one("SECONDS", values.timeouts, None, "One timeout, or four for short to eternal.")
    test_tag_filters = _test.one("TAGS", words, _NONE, "Run only tests with one of these tags and no -tag.")
    test_size_filters = _test.one(
        "SIZES",
        values.filters("small", "medium", "large", "enormous"),
        _NONE,
        "Run only tests of one of these sizes and no -size.",
    )
    test_timeout_filters = _test.one(
        "TIMEOUTS",
        values.filters("short", "moderate", "long", "eternal"),
        _NONE,
        "Run only tests with one of these timeouts and no -timeout.",
    )
    cache_test_results = _test.auto("Take a pass from the cache instead of running the test. On by default.", "t")
    rerun = _test.of(
        "auto|declared|read", "Which changed inputs make a test run again. `auto` is `read` only without BUILD files."
    )
    runs_per_test = _test.many("[REGEX@]N", values.per_target, "Run each test this often, never from the cache.")
    runs_per_test_detects_flakes = _test.switch(False, "A test whose runs both pass and fail is FLAKY, not FAILED.")
    flaky_test_attempts = _test.many("[REGEX@]N", values.per_target, "Try a failing test up to this often.")
    test_sharding_strategy = _test.one("explicit|disabled|forced=N", values.sharding, None, "Override shard_count.")
    incompatible_check_sharding_support = _test.switch(True, "Fail a sharded test that ignores its shard.")
    fork_tests = _test.switch(True, "Fork Python tests from a warm interpreter, unless they are tagged no-fork.")
    preload_modules = _test.switch(True, "Import pytest and large packages once for all the tests that use them.")
    local_test_jobs = _test.one("N", values.amount, 0, "How many tests run at once. The default is --jobs.")
    test_keep_going = _test.switch(True, "Go on after a test has failed.")
    maxfail = _test.one("N", values.count, 0, "Stop when this many cases have failed.")
    fail_on_skipped = _test.switch(False, "Exit with 3 if a test, or every case of one, was skipped.")
    test_runner_fail_fast = _test.switch(False, "Ask the test framework to stop at its first failing case.")

    remote_cache = _remote.one("URL", str, "", "Share results through this http, https, grpc or grpcs server.")
    remote_executor = _remote.one("URL", str, "", "Run tests and build actions on this grpc or grpcs server.")
    remote_instance_name = _remote.one("NAME", str, "", "The server's instance.")
    remote_header = _remote.many("NAME=VALUE", values.header, "Send a header with every request.")
    remote_cache_header = _remote.many("NAME=VALUE", values.header, "Send a header to the cache only.")
    remote_exec_header = _remote.many("NAME=VALUE", values.header, "Send a header to the executor only.")
    tls_certificate = _remote.one("FILE", str, None, "Trust this certificate authority, instead of the usual ones.")
    tls_client_certificate = _remote.one("FILE", str, None, "Show the server this certificate.")
    tls_client_key = _remote.one("FILE", str, None, "The key of that certificate.")
    tls_authority_override = _remote.one("NAME", str, None, "Expect this name in the server's certificate.")
    remote_timeout = _remote.one("DURATION", values.duration, 60, "How many seconds one request may take.")
    remote_retries = _remote.one("N", values.count, 5, "How often to repeat a request that may yet work.")
    remote_accept_cached = _remote.switch(True, "Take results from the server's cache.")
    remote_upload_local_results = _remote.switch(True, "Store results in the server's cache.")
    remote_local_fallback = _remote.switch(False, "Run here what the executor fails to run.")
    remote_default_exec_properties = _remote.many("NAME=VALUE", values.assignment, "Ask this of every worker.")
    remote_devices = _remote.one(
        "KINDS",
        values.device_kinds,
        _NONE,
        "Send only tests for these of cpu, cuda and tpu. Build actions count as cpu.",
    )
    remote_device_property = _remote.many(
        "KIND:NAME=VALUE",
        values.device_property,
        "Ask this of the workers for one kind of device, instead of KIND={count}.",
    )
    remote_python = _remote.one(
        "PATH", str, None, "The workers' interpreter. The default is the path of the local one."
    )
    remote_queue_timeout = _remote.one("DURATION", values.duration, 600, "How many seconds a queue may stand still.")

    changed_since = _workflow.one("REVISION", str, None, "Run only the tests whose inputs differ from git's.")
    partition = _workflow.one("K/N", values.part, None, "Run only the Kth of N parts of the selected tests.")
    partition_timings = _workflow.many("FILE", str, "A JSON report whose times balance the parts.")
    last_failed = _workflow.one(
        "",
        values.switch_or_cases,
        False,
        "Run only the tests that failed when they last ran, or with =cases only their failed cases. Needs no pattern.",
    )
    failed_first = _workflow.switch(False, "Start with the tests that failed when they last ran.")
    collect_only = _workflow.switch(False, "List the selected cases, instead of running them.")
    watch = _workflow.switch(False, "Run again after each edit to something that the command read.")
    debug = _workflow.switch(False, "Run one test on the terminal: unsharded, with no timeout and no cache.")
    pdb = _workflow.switch(False, "Run tests as --debug does, up to the first that fails, and open pdb at a failure.")
    debug_shell = _workflow.switch(False, "Open a shell in the sandbox of one test.")

    junit_xml = _report.one("FILE", str, None, "Write every case of every test, cached ones too, as JUnit XML.")
    json_report = _report.one("FILE", str, None, "Write the verdicts, cases and times as JSON.")
    html_report = _report.one("FILE", str, None, "Write one page with the verdicts, failures and a timeline.")
    durations = _report.one("N", values.count, None, "List the N slowest cases, or all for 0.")
    trace = _report.one("FILE", str, None, "Write a timeline in Chrome's trace format.")
    github_actions = _report.auto("Write annotations, folded logs and a step summary. The default is to do so there.")

    coverage_output = _coverage.one("FILE", str, None, "Where to write the LCOV report.")
    coverage_html = _coverage.one("FOLDER", str, None, "Where to write the HTML report.")
    coverage_fail_under = _coverage.one(
        "PERCENT",
        values.percentage,
        None,
        "Fail if the total is lower. It takes the place of coverage.py's fail_under.",
    )
    instrumentation_filter = _coverage.one(
        "REGEXES", values.expressions, "", "Report only on files whose labels match one of these and no -regex."
    )
    instrument_test_targets = _coverage.switch(False, "Report on the tests' own sources too.")

    strict_deps = _check.switch(False, "Check every target as if it had strict_deps = True, and report unused deps.")
    fix = _check.switch(
        False, "Edit the BUILD files: add the missing deps, and remove the unused ones that are reported."
    )

    output = _query.of("label|label_kind|package|location|graph|json|jsonproto|streamed_jsonproto", "What to print.")
    order_output = _query.of("auto|no|deps|full", "`deps` and `full` put each target before its dependencies.")
    implicit_deps = _query.switch(True, "Follow the dependencies that a rule has by default.")
    universe_scope = _query.one("PATTERNS", words, _NONE, "allrdeps searches these and all that they depend on.")
    infer_universe_scope = _query.switch(False, "Take --universe_scope from the patterns in the expression.")
    query_file = _query.one("FILE", str, None, "Read the expression from this file.")

    repo = _fetch.many("@NAME", str, "Fetch this repository, rather than those that some targets need.")
    force = _fetch.switch(False, "Run repository rules again, and download again what has no checksum.")
    configure = _fetch.switch(False, "Let --force apply only to the rules that have configure = True.")

    ide_tools = _ide.one(
        "TOOLS", values.ide_tools, values.IDE_TOOLS, "Whose settings to write: some of pyright, mypy and vscode."
    )

    expunge = _clean.switch(False, "Remove the whole cache, which all your workspaces share.")


FLAGS: dict[str, Flag[Any]] = {name: flag for name, flag in vars(Options).items() if isinstance(flag, Flag)}
