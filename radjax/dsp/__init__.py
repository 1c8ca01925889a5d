"""Signal processing in NumPy, on the host. Frequencies are normalised by the sample rate."""
