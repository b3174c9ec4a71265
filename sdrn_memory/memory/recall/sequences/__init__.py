"""The questions about the order of events: like episodes, outcomes, and what follows what."""
