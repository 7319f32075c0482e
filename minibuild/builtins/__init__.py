"""The built-in rules, listed in `predeclared.py`. They use the same contexts and providers as rules in Starlark."""
