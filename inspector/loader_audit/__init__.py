"""Checks that the labels which a user's own loader serves lie on the pixels that it serves.

`items` reads the loader's samples. `matching` finds the dataset's images in each sample, moves
their true labels as the pixels were moved, and pairs those with the served labels. `faults`
explains what does not fit. `run` joins the three, and `record` stores the result.

In array shapes, S counts a sample's served boxes and N the true objects of its source images.
"""
