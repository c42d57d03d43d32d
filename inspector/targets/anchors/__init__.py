"""What the encoders that match anchors by IoU share."""
