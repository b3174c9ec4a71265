"""Values of different rates become samples."""
