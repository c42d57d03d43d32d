"""What a dataset holds, whatever the recipe: counts, histograms and selections."""
