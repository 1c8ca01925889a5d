"""The command line. Only this package defines flags and prints results."""
