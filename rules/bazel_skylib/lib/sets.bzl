"""The same as new_sets.bzl."""

load(":new_sets.bzl", _sets = "sets")

sets = _sets
