"""What a recipe does to particular samples and batches."""
