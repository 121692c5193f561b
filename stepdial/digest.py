"""Short stable names for things that are too long to compare or to show."""

import hashlib
import json
from typing import Any


def digest(value: Any, length: int = 16) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:length]
