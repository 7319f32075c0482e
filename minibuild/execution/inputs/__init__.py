"""What an action takes in: its content, its description, and the trees that hold it."""
