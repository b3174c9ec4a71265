"""Topics, markers and diagnostics."""
