"""The services, and records as messages."""
