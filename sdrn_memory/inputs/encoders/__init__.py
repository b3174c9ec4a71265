"""Messages become values."""
