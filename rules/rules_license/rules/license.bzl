"""Declares a package's licence. Nothing here reads it, so its text and kinds need not exist."""

def license(name, visibility = ["//visibility:public"], **_description):
    native.filegroup(name = name, visibility = visibility)
