"""The node's services as Python calls."""
