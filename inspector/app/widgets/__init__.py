"""The controls, pictures and charts that the pages share."""
