"""Steps that move the image: resizing, crops, flips, rotation and perspective."""
