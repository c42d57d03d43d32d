"""Packs the data for a viewer or gallery: a line of JSON, followed by the raw picture files.

As Base64 inside the JSON, the files took longer to write and read than to draw.
"""

from __future__ import annotations

from hashlib import blake2b
from typing import Any

import msgspec
import numpy as np


class Attachment:
    """A file that travels after the JSON, which refers to it by `name`.

    The name is a hash of the content, so the browser can reuse a picture that it has decoded.
    """

    def __init__(self, content: bytes) -> None:
        self.content, self.name = content, blake2b(content, digest_size=8).hexdigest()


def packed(data: dict[str, Any]) -> bytes:
    """Serialise a component's data with its attachments. `unpacked` in payload.js reads it."""
    files: dict[str, bytes] = {}

    def in_json(value: Attachment | np.generic) -> object:
        if isinstance(value, np.generic):
            return value.item()
        files[value.name] = value.content
        return value.name

    body = msgspec.Raw(msgspec.json.encode(data, enc_hook=in_json))
    lengths = [(name, len(content)) for name, content in files.items()]
    return b"".join([msgspec.json.encode([body, lengths]), b"\n", *files.values()])
