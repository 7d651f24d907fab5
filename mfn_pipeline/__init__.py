"""Remove people and vehicles from camera frames: stages, engines, media and the command line."""
