"""Helpers for macros that declare repositories."""

def maybe(repo_rule, name, **attrs):
    """Declares a repository unless one of that name has been declared."""
    if not native.existing_rule(name):
        repo_rule(name = name, **attrs)
