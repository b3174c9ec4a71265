"""The slow work on a file: forgetting, retention, and keeping the index up to date."""
