"""The built-in PyInfo."""

load("//python/private:builtins.bzl", "BuiltinPyInfo")

PyInfo = BuiltinPyInfo
