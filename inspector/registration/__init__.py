"""Finds which of a dataset's photos a picture shows, and where, from the pixels alone.

A "map" is the 3 × 3 transform from a source photo to the picture. `features` describes a picture,
`index` finds similar features among all photos, `proposals` turns those into rough maps, and
`alignment` makes a map exact or rejects it. `locating` runs all four.
"""
