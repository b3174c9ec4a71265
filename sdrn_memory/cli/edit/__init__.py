"""The commands that change a memory, or its snapshots."""
