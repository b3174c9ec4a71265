"""The geometry of range scans: whether two show one place, and what differs between them."""
