"""The public calls of `Memory`, by their job."""
