"""What runs in the interpreter of a test, where it is imported as `_minibuild`. Standard library only."""
