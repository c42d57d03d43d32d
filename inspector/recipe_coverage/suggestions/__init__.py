"""Changes to a recipe that train more objects, measured on the dataset."""
