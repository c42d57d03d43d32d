"""Encoders, and their anchors, matchers, samplers and coders. Importing registers every encoder."""

from inspector.components.registry import import_modules_of

import_modules_of(__name__)
