"""Targets of cc_test load, but cannot be built."""

cc_test = native.cc_test
