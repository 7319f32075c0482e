"""protoc comes with the definitions of these types, and the runtime with their modules."""

WELL_KNOWN_PROTOS = [
    name + "_proto"
    for name in "any api compiler_plugin descriptor duration empty field_mask source_context struct timestamp type wrappers".split(" ")
]
