"""Data, losses and training for the detectors and MFN."""
