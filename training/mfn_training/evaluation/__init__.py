"""`mfn eval`: the measures of both papers, and of privacy."""
