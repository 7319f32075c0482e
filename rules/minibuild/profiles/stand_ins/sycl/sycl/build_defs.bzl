"""There is no SYCL."""

def if_sycl(if_true, if_false = []):
    return if_false

if_sycl_is_configured = if_sycl
