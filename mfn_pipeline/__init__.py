"""Remove people and vehicles from camera frames: stages, engines, media and the command line."""

__version__ = "0.3.3"
"""setup.py reads this. package.xml repeats it, since ROS takes only a literal there."""
