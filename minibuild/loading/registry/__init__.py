"""Modules from Bazel's registries.

`selection` chooses a version of each module from the MODULE.bazel files that `index` finds. Only when a target needs a
module does `source` turn its source.json into the call of an ordinary repository rule.
"""
