"""The entry point of `python -m radjax`."""

import sys

from radjax.cli.main import main

sys.exit(main())
