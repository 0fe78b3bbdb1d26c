"""`python -m countfit`."""

import sys

from countfit.cli import main

sys.exit(main())
