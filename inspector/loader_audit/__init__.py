"""Checking a user's own loader: do the labels that it serves lie on the pixels that it serves?"""
