# A merge of categories. From now on each absorbed id means the survivor.

# The stamp is that of the sample that caused it.
std_msgs/Header header
# Counts this memory's merges and splits from 1. After a gap, call ~/get_categories.
uint64 sequence
int64 survivor
int64[] absorbed
