# One origin for positions. Positions of different maps are never compared.
int64 id
string frame
string robot
