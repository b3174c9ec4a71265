"""Each service's type, and its name under the node's."""

import re
from typing import Any

from sdrn_memory import srv

SERVICES: dict[Any, str] = {
    kind: re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower()
    for name, kind in vars(srv).items()
    if hasattr(kind, "Request")
}
