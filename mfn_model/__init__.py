"""The networks and the shipped weights. Only `files` imports without PyTorch."""
