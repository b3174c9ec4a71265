"""Subscriptions, and the thread that takes their messages."""
