"""The built-in rule."""

py_proto_library = native.py_proto_library
