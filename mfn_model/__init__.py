"""The networks and the shipped weights. Only `files` imports without PyTorch."""

import os

# The model hub's client otherwise reports on its surroundings whenever it fetches a backbone.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
