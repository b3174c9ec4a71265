"""A simulated robot and its world."""
