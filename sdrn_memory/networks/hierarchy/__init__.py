"""The dendrogram over a network's categories."""
