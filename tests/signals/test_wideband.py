"""Wideband scenes, measured against their own boxes."""

from dataclasses import fields
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.signal

from radjax import registry
from radjax.signals.real_samples import convert_to_iq
from radjax.signals.wideband import bursts
from radjax.signals.wideband.composition import compose_scene
from radjax.signals.wideband.layout import Layout
from radjax.signals.wideband.receiver import Receiver

LENGTH = 2**15


@pytest.fixture(scope="module")
def scenes():
    """Scenes of LFM pulses and QPSK bursts, through a receiver without faults."""
    keys = jax.random.split(jax.random.key(0), (4, 48))
    render_pulse = partial(bursts.render_pulse, registry.waveforms.build("LFM"), LENGTH)
    render_burst = partial(bursts.render_transmission, registry.transmissions.build("QPSK"), LENGTH)
    parts = jax.jit(jax.vmap(render_pulse))(*keys[:2]), jax.jit(jax.vmap(render_burst))(keys[2])
    raw = jax.tree.map(lambda *each: np.concatenate(each), *parts)
    bank = jax.jit(jax.vmap(bursts.finish_burst))(keys[2:].ravel(), raw)
    receiver = Receiver(**{field.name: 0.0 for field in fields(Receiver)})
    compose = jax.jit(partial(compose_scene, Layout(), receiver))
    return [jax.device_get(compose(bank, key)) for key in keys[0]]


def test_boxes_hold_the_stated_snr(scenes):
    errors_db = []
    for samples, _, boxes in scenes:
        is_measurable = (boxes.length * boxes.bandwidth > 200) & (boxes.snr_db > 10)
        for i in np.flatnonzero(is_measurable & (boxes.weight > 0))[:5]:
            segment = samples[boxes.start[i] : boxes.start[i] + boxes.length[i]]
            density = abs(np.fft.fft(segment, norm="ortho")) ** 2
            in_band = abs(np.fft.fftfreq(len(segment)) - boxes.centre[i]) < boxes.bandwidth[i] / 2
            errors_db.append(10 * np.log10(density[in_band].mean() - 1) - boxes.snr_db[i])
    assert len(errors_db) > 40
    assert np.quantile(np.abs(errors_db), 0.8) < 1


def test_samples_outside_the_times_of_all_boxes_are_unit_noise(scenes):
    powers = []
    for samples, length, boxes in scenes:
        is_idle = np.arange(LENGTH) < length
        for start, box_length in zip(boxes.start, boxes.length, strict=True):
            is_idle[start : start + box_length] = False
        assert not samples[length:].any()
        if is_idle.sum() > 2000:
            powers.append(np.mean(abs(samples[is_idle]) ** 2))
    assert len(powers) > 10
    np.testing.assert_allclose(powers, 1, atol=0.1)


def test_iq_conversion_agrees_with_the_hilbert_transform():
    time = np.arange(4096)
    real = np.hanning(4096) * np.cos(2 * np.pi * (0.1 * time + 3e-5 * time**2))
    expected = (scipy.signal.hilbert(real) * np.exp(-0.5j * np.pi * time))[::2] / 2**0.5
    np.testing.assert_allclose(convert_to_iq(jnp.asarray(real)), expected, atol=1e-3)
