"""Estimators of signal parameters: band, SNR, carrier, sweep, code and symbol rate."""
