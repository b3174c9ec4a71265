"""What SDRN and QuadraticART share: each of their categories is one cell."""
