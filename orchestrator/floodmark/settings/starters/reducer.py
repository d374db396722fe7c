"""Reads the mapper's lines, sorted by key, and writes a sum for each key."""

import sys
from itertools import groupby

pairs = (line.rstrip("\n").split("\t") for line in sys.stdin)
for key, group in groupby(pairs, key=lambda pair: pair[0]):
    print(key, sum(int(value) for _, value in group), sep="\t")
