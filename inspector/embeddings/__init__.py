"""What the pictures show, by a frozen backbone: suspect labels, similar objects and a map."""
