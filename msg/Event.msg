# A stretch of like samples in one category.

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
# In each channel that was present: the samples' mean, or for an embedding one sample's values.
ChannelValues[] features
# The event has not ended yet.
bool in_progress
# The map that its positions belong to, and the robot that lived through it.
int64 map
string robot
string[] words
# ~/get_picture has a keyframe for it.
bool has_picture
