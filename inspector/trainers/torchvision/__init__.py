"""torchvision: its v2 transforms come in, and their code goes out."""
