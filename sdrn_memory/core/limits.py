"""The stated limits, and the unit of time."""

SECOND = 1_000_000_000  # Times are integer nanoseconds.

KINDS = ("vector", "place", "scan", "embedding", "discrete")

MAX_CHANNELS = 64
MAX_SIZE = 65_536
MAX_TOTAL_SIZE = 131_072  # Of all channels together.
MAX_NAME_LENGTH = 255
MAX_VALUE = 1e150  # Sums of squares of such values still fit a float64.
MAX_RESULTS = 1000
MAX_CUE_OFFSET = 10_000
MAX_CUE_LENGTH = 10_000
MAX_UPCOMING = 200
MAX_FILE_NAME_BYTES = 200
MAX_LAYOUT_BYTES = 1_000_000
LATEST = 2**63 - 1
EARLIEST = -LATEST
