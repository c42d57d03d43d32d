"""RT-DETR, D-FINE and DEIM, which share one form of config."""
