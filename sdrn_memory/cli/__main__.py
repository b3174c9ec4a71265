"""`python -m sdrn_memory.cli` is `sdrn-memory`."""

import sys

from sdrn_memory.cli.main import main

sys.exit(main())
