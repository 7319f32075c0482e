"""The built-in rules. They use the same contexts, providers and actions as rules written in Starlark."""
