"""The node: its process, lifecycle and threads."""
