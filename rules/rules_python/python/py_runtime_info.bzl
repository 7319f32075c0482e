"""What an interpreter provides."""

PyRuntimeInfo = minibuild.PyRuntimeInfo
