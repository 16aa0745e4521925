"""The models. Each puts both sides into one space, and none knows of another.

A model's `fit` returns a value that holds all that was learnt. Its `align` applies that, and changes nothing.
"""
