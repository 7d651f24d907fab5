"""The stages that use a camera's other frames."""
