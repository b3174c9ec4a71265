# A living category.

int64 id
string label
# The number of samples it has learned.
uint64 count
# Its centre in each channel that it has seen, if asked for.
ChannelValues[] centre
