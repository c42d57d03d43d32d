"""YOLO: one text file an image, with a class and fractional coordinates on each line."""
