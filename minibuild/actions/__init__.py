"""What analysis hands to execution: files, actions, runfiles and the plan. All of it is plain data."""
