"""The questions that a memory answers."""
