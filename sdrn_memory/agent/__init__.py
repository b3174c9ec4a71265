"""A memory's questions as tools for a language model."""
