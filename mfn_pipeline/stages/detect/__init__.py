"""Finding people and vehicles in one frame."""
