"""Taking in other memories, and moving maps."""
