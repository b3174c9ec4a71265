# A category has divided. Past events follow their part.

# The stamp is that of the latest sample.
std_msgs/Header header
# In one count with the merges on ~/grouping.
uint64 sequence
# The part that keeps the id and the label, and the new one.
int64 parent
int64 child
