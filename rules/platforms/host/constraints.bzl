"""The constraints of the machine that minibuild runs on."""

HOST_CONSTRAINTS = [
    "@platforms//cpu:" + minibuild.host_cpu,
    "@platforms//os:" + minibuild.host_os,
]
