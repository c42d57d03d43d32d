"""Filters, geometry, colour and mixing. Importing the package registers every step in it."""

from inspector.components.registry import import_modules_of

import_modules_of(__name__)
