"""Getting samples out of a user's loader, whatever library's layout they have."""
