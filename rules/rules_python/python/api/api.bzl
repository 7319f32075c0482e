"""py_common, with which a rule merges the PyInfo of its dependencies."""

_DIRECT = ["direct_original_sources", "direct_pyc_files", "direct_pyi_files"]
_TRANSITIVE = ["imports", "transitive_original_sources", "transitive_pyc_files", "transitive_pyi_files", "transitive_sources"]

def _depset_builder():
    direct, transitive = [], []

    def add(*values):
        for value in values:
            for element in value if type(value) in ("list", "tuple") else [value]:
                (transitive if type(element) in ("depset", "opaque") else direct).append(element)
        return builder

    builder = struct(add = add, build = lambda: depset(direct, transitive = transitive), direct = direct, transitive = transitive)
    return builder

def _py_info_builder():
    fields = {name: _depset_builder() for name in _DIRECT + _TRANSITIVE}
    shared = [False]

    def merge_all(transitive, *, direct = []):
        for infos, names in ((direct, _DIRECT), (direct + transitive, _TRANSITIVE)):
            for name in names:
                fields[name].add([getattr(info, name) for info in infos])
        return set_shared(shared[0] or any([info.uses_shared_libraries for info in direct + transitive]))

    def merge_targets(targets):
        return merge_all([target[PyInfo] for target in targets if PyInfo in target])

    def set_shared(value):
        shared[0] = value
        return builder

    builder = struct(
        build = lambda: PyInfo(uses_shared_libraries = shared[0], **{name: each.build() for name, each in fields.items()}),
        build_builtin_py_info = lambda: None,
        get_uses_shared_libraries = lambda: shared[0],
        merge = lambda *infos, direct = []: merge_all(list(infos), direct = direct),
        merge_all = merge_all,
        merge_target = lambda target: merge_targets([target]),
        merge_targets = merge_targets,
        merge_uses_shared_libraries = lambda value: set_shared(shared[0] or value),
        set_uses_shared_libraries = set_shared,
        **fields
    )
    return builder

_API = struct(
    PyInfoBuilder = _py_info_builder,
    merge_py_infos = lambda transitive, *, direct = []: _py_info_builder().merge_all(transitive, direct = direct).build(),
)

py_common = struct(API_ATTRS = {}, get = lambda ctx: _API)
