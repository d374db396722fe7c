"""Reads lines of the input, and writes a key, a tab and a value. This one counts words."""

import sys

for line in sys.stdin:
    for word in line.split():
        print(word, 1, sep="\t")
