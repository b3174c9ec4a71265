"""What every layer shares: channels, array types, checks, limits, errors and compilation."""
