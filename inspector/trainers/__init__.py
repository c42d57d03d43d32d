"""The trainers whose runs Inspector follows: one folder each, behind `components.trainer`."""

from inspector.components.registry import import_modules_of

import_modules_of(__name__)
