"""What a rule finds in the field `py_cc_toolchain` of the toolchain for extensions."""

PyCcToolchainInfo = provider(fields = ["headers", "headers_abi3", "libs", "python_version"])
