"""`python -m bidsclf`."""

import sys

from bidsclf.cli import main

sys.exit(main())
