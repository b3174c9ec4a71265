# A picture for a camera channel. Fill in one of the two forms.
string name
sensor_msgs/CompressedImage compressed
sensor_msgs/Image raw
