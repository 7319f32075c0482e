"""C and C++, built by the machine's own compiler."""
