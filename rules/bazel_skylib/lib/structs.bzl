"""From a struct to a dictionary."""

structs = struct(to_dict = lambda s: {name: getattr(s, name) for name in dir(s) if name not in ("to_json", "to_proto")})
