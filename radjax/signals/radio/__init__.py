"""Generators of radio transmissions: packets and streams of any length and symbol rate."""

from radjax.signals.radio import (  # noqa: F401
    analogue,
    chirps,
    fsk,
    linear,
    morse,
    ofdm,
    ook,
    unmodelled,
)
