"""Works on a dataset as a whole: statistics, selections, diffs, splits and tiles."""
