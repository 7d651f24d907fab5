"""Remove people and vehicles from camera frames: stages, engines, media and the command line."""

__version__ = "0.4.0"
"""setup.py reads this. package.xml repeats it, since ROS takes only a literal there."""
