"""The encoders, one module a family. Importing the package registers every encoder in it."""

from inspector.core.registry import import_modules_of

import_modules_of(__name__)
