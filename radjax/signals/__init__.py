"""Signal generators and channel models, as pure JAX functions.

Unless a docstring states another unit, frequencies are normalised (divided by the sample rate),
lengths are in samples, and phases are in cycles.
"""

# The import order sets the registration order of the waveforms, which must match the label order
# and Table 2 of the radar paper (see docs/paper.md).
from radjax.signals import sweeps, hops, phase_codes, time_codes, interference  # noqa: F401, I001
from radjax.signals import channel, impairments  # noqa: F401
