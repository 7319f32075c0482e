"""Declares where a package comes from. Nothing here reads it."""

def package_info(name, visibility = ["//visibility:public"], **_description):
    native.filegroup(name = name, visibility = visibility)
