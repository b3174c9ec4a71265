"""RobustSDRN, the default network."""
