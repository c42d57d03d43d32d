"""Which objects a recipe trains, and the changes that would train more of them."""
