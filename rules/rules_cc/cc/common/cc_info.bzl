"""The built-in CcInfo."""

load("//cc/private:built_in.bzl", "BuiltInCcInfo")

CcInfo = BuiltInCcInfo
