# An episode that a sequence cue found.

# How like the cue the best-matching stretch is, from 0 to 1.
float64 score
Episode episode
# The last event of that stretch, and the events that came after it.
Event matched
Event[] upcoming
