"""Encodings, ROS messages, and recordings on disk: images, folders, videos and bags."""
