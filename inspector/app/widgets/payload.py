"""What a canvas is sent: a line of JSON, then its picture files as they are.

As base64 within the JSON, the files took longer to write and read than to draw.
"""

from __future__ import annotations

from hashlib import blake2b
from typing import Any

import msgspec
import numpy as np


class Attachment:
    """A file. The JSON has its `name`, by which the browser also knows that it has decoded it."""

    def __init__(self, content: bytes) -> None:
        self.content, self.name = content, blake2b(content, digest_size=8).hexdigest()


def packed(data: dict[str, Any]) -> bytes:
    """`unpacked` in payload.js is the inverse."""
    files: dict[str, bytes] = {}

    def in_json(value: Attachment | np.generic) -> object:
        if isinstance(value, np.generic):
            return value.item()
        files[value.name] = value.content
        return value.name

    body = msgspec.Raw(msgspec.json.encode(data, enc_hook=in_json))
    lengths = [(name, len(content)) for name, content in files.items()]
    return b"".join([msgspec.json.encode([body, lengths]), b"\n", *files.values()])
