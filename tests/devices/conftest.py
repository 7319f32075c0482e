"""Stand-ins for the two probes. Their formats follow nvidia-smi's manual, and the sysfs files that JAX reads."""

import pytest

H100 = "NVIDIA H100 80GB HBM3, 550.54.15, 81559"
REPORTER = """
    import os
    names = ("TEST_DEVICE", "CUDA_VISIBLE_DEVICES", "TPU_VISIBLE_CHIPS")
    print("SEEN", os.environ["TEST_TARGET"], *(os.environ.get(name, "-") or "''" for name in names))
"""


class Host:
    def __init__(self, ws):
        self.ws = ws
        self.root = ws.root.parent / "host"
        ws.write({"a/t.py": REPORTER, "../host/dev/.keep": "", "../host/sys/.keep": ""})
        self.nvidia_smi("echo No devices were found; exit 6")
        ws.env["PATH"] = f"{self.root}/bin:{ws.env['PATH']}"
        ws.env |= {"MINIBUILD_DEVICE_ROOT": str(self.root), "MINIBUILD_LEASES": str(self.root / "leases")}

    def nvidia_smi(self, script):
        self.ws.write({"../host/bin/nvidia-smi": f"#!/bin/sh\ntouch {self.root}/asked\n{script}\n"})

    def gpus(self, count, description=H100, listing=""):
        rows = "\n".join(f"{n}, GPU-{n}{n}aa{n}-5c1e-4f0b, {description}" for n in range(count))
        self.nvidia_smi(f"if [ $1 = -L ]; then echo '{listing}'; else echo '{rows}'; fi")

    def pci(self, *devices):
        for number, (vendor, device) in enumerate(devices):
            folder = f"../host/sys/bus/pci/devices/0000:00:{number:02x}.0"
            self.ws.write({f"{folder}/vendor": vendor + "\n", f"{folder}/device": device + "\n"})

    def tests(self, **tags):
        rules = (f'py_test(name = "{n}", srcs = ["t.py"], main = "t.py", tags = {t})' for n, t in tags.items())
        self.ws.write({"a/BUILD": "\n".join(rules)})


@pytest.fixture
def host(ws):
    return Host(ws)
