# An episode that a sequence cue found.

# How like the cue the best-matching stretch is, from 0 to 1.
float64 score
Episode episode
# The events that came after that stretch.
Event[] upcoming
