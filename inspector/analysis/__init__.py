"""What a whole dataset, or a pipeline over it, amounts to: checks, statistics and coverage."""
