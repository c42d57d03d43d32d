"""Serving batches: the sampler, the workers and resuming."""
