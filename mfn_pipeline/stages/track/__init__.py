"""Following objects through the frames that miss them."""
