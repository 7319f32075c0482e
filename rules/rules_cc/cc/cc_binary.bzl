"""Targets of cc_binary load, but cannot be built."""

cc_binary = native.cc_binary
