"""ROS bags, read and written file by file, with no ROS installed."""
