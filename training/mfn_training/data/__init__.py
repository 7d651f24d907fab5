"""From recordings and data sets to training samples."""
