"""The encoders of particular detectors, one module each."""
