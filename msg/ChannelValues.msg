# A vector in a named channel.
string name
float64[] values
