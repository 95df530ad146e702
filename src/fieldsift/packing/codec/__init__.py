"""The predictive coder of whole numbers. All that decoding runs is integer arithmetic.

`scan`, `context`, `kernel`, `exact`, `binary`, `predictor` and `series` define version 1 of the
format: a change to what they compute makes existing archives unreadable.
"""
