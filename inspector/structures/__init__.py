"""Images, boxes, polygons, masks and warps, and the scenes that hold them."""
