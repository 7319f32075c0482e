"""What a py_binary or py_test provides."""

PyExecutableInfo = minibuild.PyExecutableInfo
