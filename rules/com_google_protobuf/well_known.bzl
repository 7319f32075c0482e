"""protoc comes with the definitions of these types, and the runtime with their modules."""

_IMPORTS = {"api": ["source_context", "type"], "compiler_plugin": ["descriptor"], "type": ["any", "source_context"]}
_NAMES = "any api compiler_plugin descriptor duration empty field_mask source_context struct timestamp type wrappers".split(" ")

WELL_KNOWN_PROTOS = [name + "_proto" for name in _NAMES]

def well_known_libraries():
    for name in _NAMES:
        native.proto_library(
            name = name + "_proto",
            well_known = ["google/protobuf/{}.proto".format(name.replace("compiler_", "compiler/"))],
            deps = [each + "_proto" for each in _IMPORTS.get(name, [])],
            visibility = ["//visibility:public"],
        )
