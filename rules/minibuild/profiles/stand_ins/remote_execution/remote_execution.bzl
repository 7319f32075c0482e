"""GPU tests need no tags beyond those that their macros give them."""

def gpu_test_tags():
    return []
