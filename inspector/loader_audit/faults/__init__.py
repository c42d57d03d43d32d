"""The faults that an audit looks for, one module for each kind."""
