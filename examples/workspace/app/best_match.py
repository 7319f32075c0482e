"""Runs the program as a user would, and checks which document it names first."""

import subprocess
import sys

finder, expected, *query = sys.argv[1:]
ranking = subprocess.run([finder, *query], capture_output=True, text=True, check=True).stdout.split()
assert ranking[:1] == [expected], ranking
