"""There is nothing to fetch or to register."""

def rules_shell_dependencies():
    pass

def rules_shell_toolchains():
    pass
