"""The index of events by their values, and the search for those nearest to a cue."""
