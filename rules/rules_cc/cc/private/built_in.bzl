"""Other names for two globals, since a file cannot both read a global and define its name."""

BuiltInCcInfo = CcInfo
built_in_cc_common = cc_common
