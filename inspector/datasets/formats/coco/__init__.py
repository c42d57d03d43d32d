"""COCO JSON: lists of images, annotations and categories, joined by id."""
