"""AURA (Oh et al.): the search for a mask that also removes shadows and afterimages."""
