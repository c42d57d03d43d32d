"""Which objects a recipe trains: each appearance's fate, and each object's outcome."""
