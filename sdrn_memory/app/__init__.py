"""Builds network, memory and pipeline from settings, for the node and the command alike."""
