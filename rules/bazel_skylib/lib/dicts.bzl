"""Each function makes a new dictionary."""

def _add(*dictionaries, **kwargs):
    return {key: value for one in dictionaries + (kwargs,) for key, value in one.items()}

dicts = struct(
    add = _add,
    omit = lambda dictionary, keys: {key: value for key, value in dictionary.items() if key not in keys},
    pick = lambda dictionary, keys: {key: dictionary[key] for key in keys if key in dictionary},
)
