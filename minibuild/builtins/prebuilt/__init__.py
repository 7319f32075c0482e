"""Takes from a published wheel what a checkout would have to compile or generate.

A generated file beneath a served path is the wheel's whenever the wheel has it. A Python target's dependency that
cannot be built becomes the wheel's module of that name, and if there is none, is unsupported, with the file's name.
At run time `sandbox/overlay.py` lays the program's declared files over the wheel's packages.
"""
