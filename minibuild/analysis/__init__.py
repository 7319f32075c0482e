"""From targets to actions: `select`, visibility, providers and runfiles."""
