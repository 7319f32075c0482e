"""The rule is built in."""

sh_binary = native.sh_binary
