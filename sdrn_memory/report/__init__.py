"""Figures as plain data, and the page that shows them."""
