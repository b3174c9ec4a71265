"""How cells are grouped into categories."""
