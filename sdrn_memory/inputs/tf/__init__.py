"""Poses from /tf and /tf_static, for the node and for bags alike."""
