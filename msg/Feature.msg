# One channel's vector at one moment. Features with the same stamp form one sample.
std_msgs/Header header
float64[] values
