"""The rules for C and C++, which are built in."""

load("//cc/private:built_in.bzl", "BuiltInCcInfo", "built_in_cc_common")

cc_binary = native.cc_binary
cc_import = native.cc_import
cc_library = native.cc_library
cc_test = native.cc_test

CcInfo = BuiltInCcInfo
cc_common = built_in_cc_common
compiler_flag = minibuild.compiler_flag
