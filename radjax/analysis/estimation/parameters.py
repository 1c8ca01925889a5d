"""Estimates the parameters of each component of a classified signal, in its recording's units."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import scipy.fft
from ml_collections import FrozenConfigDict

from radjax import labels, registry
from radjax.analysis.estimation.chirps import measure_chirp_spread, measure_sweeps
from radjax.analysis.estimation.fit import Estimates
from radjax.analysis.estimation.power import MeasuredSignal, Measures, normalise_peak
from radjax.analysis.estimation.pulse import Fitter, build_fitter, measure_pulse
from radjax.analysis.estimation.radio import measure_radio
from radjax.analysis.records import ABSOLUTE_FREQUENCY_FIELDS, UNIT_EXPONENTS
from radjax.classification.families import get_families
from radjax.detection.channel import ChannelSamples
from radjax.dsp.spectra import compute_analytic_spectrum, resample_spectrum, wrap_frequency
from radjax.signals.waveform import Waveform

# Minimum signal length in IQ samples. A real signal needs twice as many samples.
_MIN_SIGNAL_LENGTH = 24
# Maximum number of components in a label. Each is fitted to the residual of the other.
_MAX_COMPONENT_COUNT = 2
# A long pulse is decimated to its band, but not to fewer samples than this.
_MIN_DECIMATED_LENGTH = 2**14
# Maximum length, in samples, of a pulse that is fitted. It bounds the time and the memory.
_MAX_FIT_LENGTH = 2**18
# Maximum time-bandwidth product at which a radio signal is also fitted as a pulse. It allows for
# 128 chips with their side lobes.
_MAX_PULSE_TIME_BANDWIDTH = 1500
# The radar waveform that stands in for a radio family: COSTAS fits any hop pattern, and SFM fits a
# repeated sweep.
_WAVEFORM_BY_FAMILY = {"FSK": "COSTAS", "CHIRP": "SFM"}
# Minimum fraction of the energy that a waveform must explain if it is not the predicted label.
_MIN_SUBSTITUTE_FRACTION = 0.88
# Minimum tone spacing in cycles per chip. With closer tones, one chip could be several symbols of
# narrowband FSK.
_MIN_TONE_SPACING = 1.5
# Ratio of the sample rate to the bandwidth, at which the squared signal does not alias.
_OVERSAMPLING = 4
# Length range of a resampled radio signal, in samples. The minimum is enough to estimate the noise
# floor of a spectrum, and the maximum to detect the weakest symbol-rate line.
_RADIO_LENGTH_RANGE = (2**10, 2**16)


def measure_components(
    signal: MeasuredSignal, label: str, data_config: Mapping[str, Any]
) -> list[Estimates]:
    """Estimates the parameters of each component of `label`.

    Args:
      signal: the signal, from `measure_signal`.
      label: the predicted label, such as "LFM+BPSK".
      data_config: the model's data configuration, whose settings are used to build the waveforms.

    Returns:
      One dictionary per component, with its `label` and its reliable estimates. Times are in
      samples of the recording, and frequencies are normalised to its sample rate.
    """
    component_labels, channel = labels.split_components(label), normalise_peak(signal.channel)
    estimates: list[Estimates] = [{} for _ in component_labels]
    if len(channel.samples) >= _MIN_SIGNAL_LENGTH * (1 if np.iscomplexobj(channel.samples) else 2):
        if _is_radio_label(label):
            is_short = (
                signal.is_whole
                and _compute_time_bandwidth(channel, signal.measures) <= _MAX_PULSE_TIME_BANDWIDTH
            )
            pulse_estimates = (
                _measure_as_equivalent_pulse(channel, signal.measures, label, data_config)
                if is_short
                else {}
            )
            estimates = [
                pulse_estimates or _measure_as_radio(channel, signal.measures, label, data_config)
            ]
        elif signal.is_whole:
            estimates = _measure_as_pulse(channel, signal.measures, component_labels, data_config)
    key_order = ["label", *UNIT_EXPONENTS]
    labelled = [
        values | {"label": component_label}
        for component_label, values in zip(component_labels, estimates, strict=True)
    ]
    return [{key: values[key] for key in key_order if key in values} for values in labelled]


def _measure_as_pulse(
    channel: ChannelSamples,
    measures: Measures,
    component_labels: list[str],
    data_config: Mapping[str, Any],
) -> list[Estimates]:
    fitters = [
        fitter
        for component_label in component_labels
        if (fitter := _find_fitter(component_label, data_config))
    ]
    if len(fitters) < len(component_labels) or len(component_labels) > _MAX_COMPONENT_COUNT:
        return [{} for _ in component_labels]
    target_length = max(
        _MIN_DECIMATED_LENGTH, _OVERSAMPLING * _compute_time_bandwidth(channel, measures)
    )
    iq = (
        _resample_to_baseband(channel, measures, target_length)
        if target_length < len(channel.samples) // 2
        else _convert_to_iq(channel)
    )
    if len(iq.samples) > _MAX_FIT_LENGTH:
        return [{} for _ in component_labels]
    return [
        _convert_to_recording_units(estimates, iq)
        for estimates in measure_pulse(iq.samples, fitters, iq.noise or 0)
    ]


def _measure_as_equivalent_pulse(
    channel: ChannelSamples, measures: Measures, label: str, data_config: Mapping[str, Any]
) -> Estimates:
    """Fits a short radio signal as a radar waveform: BPSK as a phase code, or 2FSK as hops."""
    waveform_name = _WAVEFORM_BY_FAMILY.get(get_families([label])[0], label)
    [estimates] = _measure_as_pulse(channel, measures, [waveform_name], data_config)
    if "carrier" not in estimates or (
        waveform_name != label and estimates["explained"] < _MIN_SUBSTITUTE_FRACTION
    ):
        return {}
    if "tones" in estimates:
        if np.diff(estimates["tones"]).min() * estimates.get("chip_length", 0) < _MIN_TONE_SPACING:
            return {}
        estimates["deviation"] = estimates["tones"][-1] - estimates["carrier"]
    return estimates | (
        {"symbol_rate": 1 / estimates["chip_length"]} if "chips" in estimates else {}
    )


def _measure_as_radio(
    channel: ChannelSamples, measures: Measures, label: str, data_config: Mapping[str, Any]
) -> Estimates:
    min_length, max_length = _RADIO_LENGTH_RANGE
    crop_length = (
        len(channel.samples)
        * max_length
        // max(_OVERSAMPLING * _compute_time_bandwidth(channel, measures), max_length)
    )
    channel = replace(
        channel, samples=channel.samples[(len(channel.samples) - crop_length) // 2 :][:crop_length]
    )
    time_bandwidth = _compute_time_bandwidth(channel, measures)
    iq = _resample_to_baseband(channel, measures, max(_OVERSAMPLING * time_bandwidth, min_length))
    [family], bandwidth = get_families([label]), time_bandwidth / len(iq.samples)
    if family == "CSS":
        estimates = measure_chirp_spread(iq.samples, bandwidth)
    elif family == "CHIRP" and (fit_ramp := _find_fitter("LFM", data_config)):
        estimates = measure_sweeps(iq.samples, bandwidth, fit_ramp)
    else:
        estimates = measure_radio(iq.samples, family, bandwidth)
    return _convert_to_recording_units(estimates, iq)


def _compute_time_bandwidth(channel: ChannelSamples, measures: Measures) -> int:
    """Returns the time-bandwidth product of the signal, rounded up, plus a margin of 2."""
    return int(np.ceil(len(channel.samples) * channel.decimation * measures.bandwidth)) + 2


def _convert_to_iq(channel: ChannelSamples) -> ChannelSamples:
    """Returns IQ samples unchanged, and converts real samples to their positive-frequency band."""
    bin_count = len(channel.samples) // 2
    return (
        channel
        if np.iscomplexobj(channel.samples)
        else _extract_band(channel, bin_count // 2, bin_count)
    )


def _resample_to_baseband(
    channel: ChannelSamples, measures: Measures, target_length: int
) -> ChannelSamples:
    """Returns about `target_length` IQ samples with the centre of the signal's band at 0 Hz."""
    centre = wrap_frequency(measures.frequency - channel.shift) * channel.decimation
    return _extract_band(
        channel, round(centre * len(channel.samples)), scipy.fft.next_fast_len(target_length)
    )


def _extract_band(channel: ChannelSamples, centre_bin: int, bin_count: int) -> ChannelSamples:
    """Returns the `bin_count` bins around `centre_bin` as IQ samples, zero-padded if necessary."""
    length = len(channel.samples)
    samples = resample_spectrum(
        compute_analytic_spectrum(channel.samples), bin_count, centre_bin
    ).astype(np.complex64)
    noise_power = (channel.noise or 0) * min(bin_count, length) / length
    shift = channel.shift + centre_bin / length / channel.decimation
    return ChannelSamples(
        samples, noise_power, 0.0, 1.0, shift, channel.decimation * length / bin_count
    )


def _convert_to_recording_units(estimates: Estimates, channel: ChannelSamples) -> Estimates:
    """Returns `estimates` as Python values, with the shift and decimation of `channel` undone."""
    converted = dict(estimates)
    for name, value in estimates.items():
        if not isinstance(value, str | int):
            value = np.asarray(
                wrap_frequency(value) if name in ABSOLUTE_FREQUENCY_FIELDS else value, float
            )
            value = value * channel.decimation ** UNIT_EXPONENTS[name]
            converted[name] = (
                wrap_frequency(channel.shift + value)
                if name in ABSOLUTE_FREQUENCY_FIELDS
                else value
            ).tolist()
    return converted


def _is_radio_label(label: str) -> bool:
    names = (labels.UNKNOWN, *registry.transmissions.names(), *registry.modulations.names())
    return label.casefold() in map(str.casefold, names)


def _find_fitter(label: str, data_config: Mapping[str, Any]) -> Fitter | None:
    """Returns the fitter of the waveform named `label`, or None if none is registered.

    The training settings override the test settings, so the fitter covers what the model has seen.
    """
    names = {name.casefold(): name for name in registry.waveforms.names()}
    if (name := names.get(label.casefold())) is None:
        return None
    test_settings, training_settings = (
        data_config.get("settings", {}),
        (data_config.get("training") or {}).get("settings", {}),
    )
    settings = test_settings.get("waveforms", test_settings).get(name, {}) | training_settings.get(
        name, {}
    )
    # A radio model's settings may belong to a modulation with the same name as the waveform.
    accepted_settings = {
        key: value for key, value in settings.items() if registry.waveforms.takes(name, key)
    }
    return _build_cached_fitter(registry.waveforms[name], FrozenConfigDict(accepted_settings))


@cache
def _build_cached_fitter(factory: Callable[..., Waveform], settings: FrozenConfigDict) -> Fitter:
    return build_fitter(factory(**settings.to_dict()))
