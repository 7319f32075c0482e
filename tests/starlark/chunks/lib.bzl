"""What the chunks load."""

NUMBERS = [1, 2]
SETTINGS = struct(nested = {"key": ([0],)})
_hidden = 1

def double(x):
    return x + x

def remember(seen = {"a": 1}):
    return seen

def _make_counter():
    counts = [0]
    return lambda: counts

counter = _make_counter()
