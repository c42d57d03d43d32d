"""What a whole dataset, or a pipeline over it, amounts to: statistics, coverage and suggestions."""
