"""H.264 and H.265 as topics carry them: one frame's packet in each message."""
