"""The rule is built in."""

sh_library = native.sh_library
