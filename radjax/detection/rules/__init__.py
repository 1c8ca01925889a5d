"""The rule-based detector, which `classify` uses unless it is given a trained one."""
