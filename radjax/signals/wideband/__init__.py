"""Wideband scenes for training a detector: emitters, their layout, and the receiver."""
