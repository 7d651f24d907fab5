"""`mfn audit`: what is still visible, and a report that does not show it."""
