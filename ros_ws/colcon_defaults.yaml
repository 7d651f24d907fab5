# The package is at the root of the repository.
build:
  base-paths: [..]
