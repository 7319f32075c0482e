"""The built-in rule."""

proto_library = native.proto_library
