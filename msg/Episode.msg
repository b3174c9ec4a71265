# A run of events: a patrol lap, a grasp attempt.

int64 id
string label
string outcome
# The stamps of the first and the last sample.
builtin_interfaces/Time start
builtin_interfaces/Time end
# Its events have the ids from the first to the last.
int64 first_event
int64 last_event
uint64 event_count
# It was begun by ~/begin_episode.
bool marked
int64 map
string robot
