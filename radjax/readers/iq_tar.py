"""Reader for Rohde & Schwarz `.iq.tar` archives, which hold XML metadata and a sample file."""

import math
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from radjax.errors import InputError, require, translate_read_errors
from radjax.readers.archives import Archive
from radjax.readers.interleaved import SampleEncoding, read_channels
from radjax.readers.recording import Recording

_FORMAT_NAME = "Rohde & Schwarz iq.tar"
_MAX_XML_BYTES = 2**24  # Typical XML metadata has tens of kilobytes, including its preview.
_DATATYPE_PREFIXES = {"complex": "c", "polar": "c", "real": "r"}
_WORD_TYPES = {"int8": "i8", "int16": "i16", "int32": "i32", "float32": "f32", "float64": "f64"}
# This writer stored channels consecutively up to version 0.5, and files omit its version.
_PLANAR_WRITER = "Python iq.tar Writer"
# These XPath expressions locate the centre frequency under the UserData element.
_CENTRE_FREQUENCY_PATHS = (".//CenterFrequency", ".//Key[@name='Ch1_CenterFrequency[Hz]']")


def read(path: Path) -> Iterator[Recording]:
    """Yields a recording for each channel of the archive at `path`.

    `ScalingFactor` is ignored. The samples are voltages, which have no full scale.
    """
    with closing(Archive(path, _FORMAT_NAME)) as archive:
        xml_members = archive.find_members(".xml")
        require(
            len(xml_members) == 1,
            f"the archive must hold one .xml file, got {len(xml_members)}; save it again on the "
            "instrument",
        )
        text = archive.read(xml_members[0], _MAX_XML_BYTES)
        with translate_read_errors(
            path, _FORMAT_NAME, (ElementTree.ParseError, ValueError, LookupError)
        ):
            root = ElementTree.fromstring(text)
        sample_format, word_type = (
            root.findtext(tag, "").strip().lower() for tag in ("Format", "DataType")
        )
        require(
            sample_format in _DATATYPE_PREFIXES and word_type in _WORD_TYPES,
            f"unsupported Format {sample_format!r:.40} or DataType {word_type!r:.40}; save the "
            "file as float32",
        )
        channel_count = int(_get_numeric_element(root, "NumberOfChannels")) or 1
        encoding = SampleEncoding.from_datatype(
            _DATATYPE_PREFIXES[sample_format] + _WORD_TYPES[word_type],
            channel_count,
            "correct its DataType",
        )
        data_member = archive.get_sibling_member(
            xml_members[0], root.findtext("DataFilename", "").strip()
        )
        data_bytes = (
            int(_get_numeric_element(root, "Samples")) * encoding.frame_bytes
            or archive.member_sizes[data_member]
        )
        require(
            data_bytes <= archive.member_sizes[data_member],
            f"the data file has fewer samples than declared: expected {data_bytes:,} bytes, got "
            f"{archive.member_sizes[data_member]:,}; copy the archive again",
        )
        sample_rate, centre = (
            _get_numeric_element(root, "Clock"),
            max(_get_numeric_element(root, tag) for tag in _CENTRE_FREQUENCY_PATHS),
        )
        fields = {
            "full_scale": None,
            "sample_rate": sample_rate or None,
            "frequency": (sample_format != "real" and centre) or None,
        }
        require(
            channel_count == 1 or root.findtext("Name") != _PLANAR_WRITER,
            f"the file has {channel_count} channels from RsWaveform, which up to version 0.5 "
            "stores channels consecutively instead of interleaved; save each channel to its own "
            "file",
        )
        with archive.open(data_member) as file:
            for recording in read_channels(path, file, [(0, data_bytes)], encoding, **fields):
                polar = replace(
                    recording, source=map(_convert_from_polar, recording.source), read_range=None
                )
                yield polar if sample_format == "polar" else recording


def _get_numeric_element(root: ElementTree.Element, tag: str) -> float:
    """Returns the non-negative value of the element `tag`, or 0 if it is missing or empty."""
    text = root.findtext(tag) or "0"
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise InputError(
        f"{tag.removeprefix('.//')} must be a finite non-negative number, got {text!r:.40}; "
        "correct it"
    )


def _convert_from_polar(pairs: np.ndarray) -> np.ndarray:
    """Returns complex samples from `pairs`, which hold magnitude + 1j * phase in radians."""
    return pairs.real * np.exp(1j * pairs.imag)
