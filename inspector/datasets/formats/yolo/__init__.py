"""YOLO: one text file per image, with a class and fractional coordinates on each line."""
