"""The rule is built in."""

sh_test = native.sh_test
