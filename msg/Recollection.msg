# An event that a query found.

# How like the cue the event is, from 0 to 1.
float64 score
# False for a poor match. If the best result is not recognized, the cue was never seen.
bool recognized
# The cue's channels, and the score in each.
string[] channels
float64[] scores
Event event
