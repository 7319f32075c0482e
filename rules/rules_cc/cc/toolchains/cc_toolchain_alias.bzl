"""The built-in cc_toolchain_alias."""

cc_toolchain_alias = native.cc_toolchain_alias
