"""QuadraticART."""
