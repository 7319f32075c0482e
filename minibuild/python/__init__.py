"""The Python that programs run in: its interpreter, its installed packages, and the runtime that joins them."""
