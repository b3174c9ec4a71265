# An event that a query found, or on ~/revisit the earlier moment that the present repeats.

# How like the cue the event is, from 0 to 1.
float64 score
# False for a poor match. If the best result is not recognized, the cue was never seen.
bool recognized
# The cue's channels, and the score in each.
string[] channels
float64[] scores
Event event
# On ~/revisit, the stamp of the sample that it answers. Otherwise 0.
builtin_interfaces/Time stamp
