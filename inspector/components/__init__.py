"""What steps and encoders are made from: parameters, interfaces and the registry."""
