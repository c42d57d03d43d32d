"""What the readers share: telling formats apart, parsing text, and finding images."""
