"""RF-DETR: its runs, its presets, and the settings to train with next."""
