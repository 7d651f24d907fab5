"""How the image, and the street behind the objects, move from frame to frame."""
