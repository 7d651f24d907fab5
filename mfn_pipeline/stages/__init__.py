"""The stages that the loop calls: detect, motion, track, AURA, recover and inpaint."""
