# What the memory made of one sample.

# The stamp is the sample's.
std_msgs/Header header
# -1 for none. An id is never reused; ~/grouping says when it is merged into another.
int64 category
# The name given by ~/set_label, or empty.
string label
# This sample started the category.
bool is_new
# The sample matched something seen before.
bool recognized
# From 0 (familiar) to 1 (unlike anything seen).
float64 novelty
# The channels present in the sample, and how well each matched, from 0 to 1.
string[] channels
float64[] matches
