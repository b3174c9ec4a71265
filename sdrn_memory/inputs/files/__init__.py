"""Bags and tables."""
