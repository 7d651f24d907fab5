"""One camera's loop, its records and its history."""
