# One stay in a category.

int64 id
# The surviving id at the time this message was made.
int64 category
# The category's label, or empty.
string label
int64 episode
# The stamps of the first and the last sample.
builtin_interfaces/Time start
builtin_interfaces/Time end
# The number of samples.
uint64 count
# The mean of the samples, in each channel that was present.
ChannelValues[] features
# The event has not ended yet.
bool in_progress
