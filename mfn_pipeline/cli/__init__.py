"""The `mfn` command."""
