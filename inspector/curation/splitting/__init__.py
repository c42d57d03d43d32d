"""Makes new splits that keep related images together and balance the classes."""
