"""Macros that declare a variant of one test for each device. A variant's tags alone decide where it runs."""

load(":attributes.bzl", "joined", "test_attrs", "union", "without")

_CPU = []
_GPU = ["gpu", "requires-gpu-nvidia"]
_TPU = ["tpu"]

_GPU_REQUESTS = ["gpu", "jax_test_gpu", "requires-gpu", "requires-gpu-cuda", "requires-gpu-nvidia"]
_TPU_REQUESTS = ["jax_test_tpu", "requires-tpu", "tpu"]

# These choose among the generations and runtimes of Google's TPUs. A test here gets the chips that the machine has.
_TPU_SWITCHES = [
    "disable_experimental",
    "disable_mlir_bridge",
    "disable_tfrt",
    "disable_tpu_use_tfrt",
    "disable_v2",
    "disable_v3",
    "disable_v3_4chips",
]

_XLA_BACKENDS = {
    "cpu": struct(device = _CPU, test_device = "CPU", flags = []),
    "cpu_ondemand": struct(device = _CPU, test_device = "CPU", flags = ["--tf_xla_compile_on_demand"]),
    "gpu": struct(device = _GPU, test_device = "GPU", flags = []),
}

def cuda_py_test(name, tags = None, xla_tags = None, xla_enable_strict_auto_jit = False, **kwargs):
    """Declares `name_cpu`, `name_gpu` and the suite `name` of both.

    Args:
      name: The suite's name.
      tags: The tags of every variant. `multi_gpu` or `multi_and_single_gpu` adds a manual `name_2gpu`.
      xla_tags: Further tags of `name_xla_gpu`.
      xla_enable_strict_auto_jit: Whether to add a manual `name_xla_gpu`, in which XLA compiles all that it can.
      **kwargs: The attributes of `py_test`.
    """
    tags = list(tags or [])
    members = [_variant(name, "_cpu", _CPU, tags, kwargs), _variant(name, "_gpu", _GPU, tags, kwargs)]
    _suite(name, members, tags, kwargs)
    if "multi_gpu" in tags or "multi_and_single_gpu" in tags:
        _variant(name, "_2gpu", ["gpu", "requires-gpu-nvidia:2"], tags + ["manual"], kwargs)
    if xla_enable_strict_auto_jit:
        attrs = _with_xla_flags(kwargs, ["--tf_xla_auto_jit=2"])
        _variant(name, "_xla_gpu", _GPU, joined(tags, xla_tags) + ["manual"], attrs)

def cuda_py_benchmark_test(name, tags = None, **kwargs):
    """A `cuda_py_test` that is tagged `benchmark-test`."""
    cuda_py_test(name = name, tags = joined(tags, ["benchmark-test"]), **kwargs)

def tpu_py_test(name, tags = None, **kwargs):
    """Declares `name`, which runs on a TPU."""
    _variant(name, "", _TPU, tags, without(kwargs, _TPU_SWITCHES))

def distribute_py_test(name, tags = None, args = None, tpu_tags = None, tpu_args = None, xla_tags = None, **kwargs):
    """Declares the targets of `cuda_py_test`, and `name_tpu` outside their suite.

    Args:
      name: The suite's name.
      tags: As for `cuda_py_test`. With `notpu` or `no_tpu` there is no `name_tpu`.
      args: The arguments of every variant but `name_tpu`.
      tpu_tags: If given, the tags of `name_tpu` in place of `tags`.
      tpu_args: The arguments of `name_tpu`.
      xla_tags: As for `cuda_py_test`.
      **kwargs: The other attributes of `cuda_py_test` and `tpu_py_test`.
    """
    tags = tags or []
    attrs = without(kwargs, _TPU_SWITCHES)
    cuda_py_test(name = name, tags = tags, args = args, xla_tags = xla_tags, **attrs)
    if "notpu" not in tags and "no_tpu" not in tags:
        _variant(name, "_tpu", _TPU, tags if tpu_tags == None else tpu_tags, dict(attrs, args = tpu_args))

def tf_xla_py_test(
        name,
        tags = None,
        args = None,
        enabled_backends = None,
        disabled_backends = None,
        use_xla_device = True,
        enable_mlir_bridge = False,
        **kwargs):
    """Declares `name_<backend>` for each backend, and the suite `name` of them all.

    Args:
      name: The suite's name.
      tags: The tags of every variant.
      args: The arguments that follow `--test_device`.
      enabled_backends: The backends, by default cpu and gpu.
      disabled_backends: Those of them to leave out.
      use_xla_device: Whether `--test_device` is XLA_CPU or XLA_GPU, rather than CPU or GPU.
      enable_mlir_bridge: Whether each variant has a `_mlir_bridge_test` twin, which compiles through MLIR.
      **kwargs: The attributes of `py_test`.
    """
    bridges = {"": []}
    if enable_mlir_bridge:
        bridges["_mlir_bridge_test"] = ["--tf_mlir_enable_mlir_bridge=true"]
    members = []
    for key in ["cpu", "gpu"] if enabled_backends == None else enabled_backends:
        if key in (disabled_backends or []):
            continue
        if key not in _XLA_BACKENDS:
            fail("%s has the unknown backend '%s': choose among %s" % (name, key, ", ".join(_XLA_BACKENDS.keys())))
        backend = _XLA_BACKENDS[key]
        device_flag = "--test_device=" + ("XLA_" if use_xla_device else "") + backend.test_device
        for suffix, flags in bridges.items():
            attrs = _with_xla_flags(dict(kwargs, args = joined([device_flag], args)), backend.flags + flags)
            members.append(_variant(name, "_" + key + suffix, backend.device, tags, attrs))
    _suite(name, members, tags or [], kwargs)

def _variant(name, suffix, device, tags, attrs):
    """Declares one test, and returns its label."""

    # A request that is meant for one variant must not move the others off their devices.
    foreign = ([] if "gpu" in device else _GPU_REQUESTS) + ([] if "tpu" in device else _TPU_REQUESTS)
    own_tags = [tag for tag in tags or [] if tag.partition(":")[0] not in foreign]

    attrs = test_attrs(name = name + suffix, tags = union(own_tags, device), **attrs)
    if attrs.get("main") == None and attrs.get("main_module") == None:
        attrs["main"] = name + ".py"

    # Not through our py_test, which may itself be the test_rule: Starlark has no recursion.
    attrs.pop("test_rule", native.py_test)(**attrs)
    return ":" + name + suffix

def _suite(name, members, tags, attrs):
    # A suite's tags filter its tests, so it takes only `manual`, lest a wildcard reach manual tests through it.
    # One that lists nothing means the whole package, unless a filter rejects every test.
    native.test_suite(
        name = name,
        tests = members,
        tags = [tag for tag in tags if tag == "manual"] + ([] if members else ["no_enabled_backend"]),
        visibility = test_attrs(**attrs)["visibility"],
    )

def _with_xla_flags(attrs, flags):
    """TensorFlow switches a mode on by linking a library. An installed TensorFlow reads TF_XLA_FLAGS."""
    if not flags:
        return attrs
    env = attrs.get("env") or {}
    if type(env) == "dict" and "TF_XLA_FLAGS" in env:
        flags = flags + [env["TF_XLA_FLAGS"]]
    return dict(attrs, env = env | {"TF_XLA_FLAGS": " ".join(flags)})
