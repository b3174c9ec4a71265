"""s-DRN as published."""
