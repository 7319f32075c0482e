"""What an action takes in: its content, its key, and the trees that hold it."""
