"""The terms of the objectives."""
