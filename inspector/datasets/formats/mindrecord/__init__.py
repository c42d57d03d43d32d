"""MindRecord with the schema of MindSpore's SSD example. It needs the `mindspore` extra."""
