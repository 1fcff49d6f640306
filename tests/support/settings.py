"""What the environment asks of a run."""

import os

LONG = bool(os.environ.get("GTRAIN_TEST_LONG"))
SEED = int(os.environ.get("GTRAIN_TEST_SEED", "1"))
