"""Designing a new recipe's experiment from the labels and the audio of its training split.

`recipes` is the entry point. `events` and `band` measure the data, the other modules choose
values from those measurements, and `choices` writes each value as YAML with its reason.
"""
