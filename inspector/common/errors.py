"""Errors that a user's input can cause. Anything else that escapes is a bug of ours."""


class InspectorError(Exception):
    """Base of every error that the user's input can cause. Its message is one plain line."""


class DatasetError(InspectorError):
    """A dataset cannot be opened, read or written."""


class ImageError(DatasetError):
    """One image or mask file is missing, unreadable or not of its declared size."""


class RecipeError(InspectorError):
    """A recipe is invalid, or does not suit the dataset."""


class SampleError(InspectorError):
    """A sample cannot be made. In faithful mode, this marks input that crashes the origin."""


class SkippedSample(SampleError):
    """The origin's loader passes over this sample without a word, and so does a faithful one."""


class ModelError(InspectorError):
    """A model's file cannot be run, or is not a detector of a known layout."""
