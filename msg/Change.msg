# Something is not as it was when the robot was here before.

# The stamp is the end of `event`, and the frame is that of `position`.
std_msgs/Header header
string channel
# How large the change is.
float64 score
# The event that saw it, and the earlier one that it was compared with.
Event event
Event before
geometry_msgs/Point position
