"""Other names for built-ins, since a file that defines a name cannot also read the built-in of that name."""

BuiltinPyInfo = PyInfo
