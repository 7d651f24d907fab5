"""Camera encodings and image formats, shared by the node, bags, videos and files."""
