# A memory file in the storage directory.
string name
uint64 bytes
# When it was written, by the system clock.
builtin_interfaces/Time modified
# The memory kept it by itself, before a load, a reset or a rewrite.
bool automatic
