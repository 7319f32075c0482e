"""The built-in rule, and its provider."""

ProtoInfo = minibuild.ProtoInfo
proto_library = native.proto_library
