"""Runs the `radjax` program from a checkout."""

import sys

from radjax.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
