"""What a hub is made of that stands for one of several others, as a flag chooses."""

_PUBLIC = ["//visibility:public"]

def conditions(flag, values):
    """Declares `@hub//dep_group`, and beside it a condition for each value of that flag."""
    native.alias(name = "dep_group", actual = flag, visibility = _PUBLIC)
    for value in values:
        native.config_setting(name = value, flag_values = {flag: value}, visibility = _PUBLIC)

def compatible_with(values, extra_constraints = []):
    chosen = {value: extra_constraints for value in values}
    return chosen | {"//conditions:default": ["@platforms//:incompatible"]}

def switched_targets(hubs, targets):
    """Declares the targets of `@hub//distribution`. `hubs` has the hub that serves each condition."""
    name = native.package_name()
    for target in targets:
        native.alias(
            name = target,
            actual = select({condition: "@{}//{}:{}".format(hub, name, target) for condition, hub in hubs.items()}),
            target_compatible_with = [] if "//conditions:default" in hubs else select(compatible_with(hubs)),
            visibility = _PUBLIC,
        )
