"""The commands as Python functions. They return their results and do not print."""
