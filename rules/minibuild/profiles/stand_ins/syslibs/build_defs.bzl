"""No library comes from the system."""

def if_not_system_lib(lib, if_true, if_false = []):
    return if_true
