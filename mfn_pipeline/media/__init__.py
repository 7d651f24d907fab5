"""Recordings on disk: images, folders, videos and bags."""
