"""A flag whose value is the name of the compiler."""

compiler_flag = minibuild.compiler_flag
