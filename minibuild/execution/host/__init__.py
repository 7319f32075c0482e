"""What this machine gives every action: interpreters, packages and a level of isolation."""
