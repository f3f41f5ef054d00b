import sys

if len(sys.argv) < 2:
    sys.exit("usage: check.py FILE")
