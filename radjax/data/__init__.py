"""Data sets: simulated on the device, or read from labelled files."""

from radjax.data import (  # noqa: F401
    excerpts,
    labelled,
    radar_pulses,
    radio_frames,
    recorded_scenes,
    scenes,
    wideband_scenes,
)
