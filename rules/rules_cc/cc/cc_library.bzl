"""Targets of cc_library load, but cannot be built."""

cc_library = native.cc_library
