"""``python -m swiftmargin`` is the ``swiftmargin`` command."""

import sys

from swiftmargin._cli import main

if __name__ == "__main__":
    sys.exit(main())
