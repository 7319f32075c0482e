"""From files to targets: labels, repositories, packages, globs and patterns."""
