"""The rclpy node: the only code that imports ROS."""
