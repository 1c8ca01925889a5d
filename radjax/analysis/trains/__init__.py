"""Pulse deinterleaving: clusters pulses by feature, then merges and splits them by timing."""
