"""How a rule gets the C toolchain, which here is always the machine's."""

CC_TOOLCHAIN_TYPE = Label("@bazel_tools//tools/cpp:toolchain_type")
CC_TOOLCHAIN_ATTRS = {}

find_cc_toolchain = minibuild.find_cc_toolchain
find_cpp_toolchain = minibuild.find_cc_toolchain

def use_cc_toolchain(mandatory = True):
    return [config_common.toolchain_type(CC_TOOLCHAIN_TYPE, mandatory = mandatory)]
