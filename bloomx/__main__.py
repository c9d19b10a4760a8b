"""``python -m bloomx`` is the ``bloomx`` command."""

import sys

from bloomx._cli import main

if __name__ == "__main__":
    sys.exit(main())
