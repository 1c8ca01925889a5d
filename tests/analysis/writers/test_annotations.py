import json
import logging
import os
from dataclasses import replace
from unittest.mock import Mock

import pytest
import sigmf

from radjax.analysis.records import Result
from radjax.analysis.writers.annotations import annotate_recording
from radjax.readers.file_names import SampleParameters

RESULT = Result(
    **{"file": "a", "start": 5, "length": 90, "frequency": 0.15, "bandwidth": 0.1, "snr_db": 9.0},
    **{"label": "LFM", "confidence": 1.0, "family": "CHIRP", "family_confidence": 1.0},
    components=[{"label": "LFM", "carrier": 0.15}],
)
USER_METADATA = """{
    "global": {"core:datatype": "cu8", "core:version": "1.2.0", "core:sample_rate": 1e6},
    "captures": [{"core:sample_start": 0, "core:frequency": 915.000E6}],
    "annotations": [
        {"core:sample_start": 50, "lab:time": 1700000000.123456789},
        {"core:sample_start": 2.0e1, "lab:gains": [1.10, 1e-400, 1e400]}
    ]
}"""


@pytest.fixture
def user_file(tmp_path):
    (path := tmp_path / "a.sigmf-meta").write_text(USER_METADATA)
    return path


def annotate_and_load(path, results=(RESULT,), **flags):
    return json.loads(annotate_recording(path, results, SampleParameters(**flags)).read_text())


def get_edges(annotation):
    return annotation["core:freq_lower_edge"], annotation["core:freq_upper_edge"]


@pytest.mark.parametrize("first_flags", [{}, {"sample_rate": 1e6, "frequency": 1e8}])
@pytest.mark.parametrize("name", ["a.cu8", "a.sigmf-data"])
def test_corrected_flags_update_every_value_that_radjax_wrote(tmp_path, name, first_flags):
    (path := tmp_path / name).write_bytes(bytes(400))
    annotate_and_load(path, [RESULT, replace(RESULT, label="NLFM")], datatype="cu8", **first_flags)
    metadata = annotate_and_load(path, sample_rate=2e6, frequency=1e9)
    assert metadata["global"]["core:sample_rate"] == 2e6
    assert metadata["captures"][0]["core:frequency"] == 1e9
    assert len(metadata["annotations"]) == 2
    for annotation in metadata["annotations"]:
        assert get_edges(annotation) == pytest.approx((1.0002e9, 1.0004e9), abs=1)
        assert annotation["radjax:components"][0]["carrier_hz"] == pytest.approx(1.0003e9, abs=1)
    assert annotate_and_load(path) == metadata
    sigmf.fromfile(path.with_suffix(".sigmf-meta")).validate()


def test_flags_do_not_overwrite_a_users_tuning(user_file, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("radjax"), "propagate", True)
    metadata = annotate_and_load(user_file, sample_rate=2e6)
    assert metadata["global"]["core:sample_rate"] == 1e6
    assert "did not write core:sample_rate=1000000" in caplog.text
    user_file.write_text(user_file.read_text().replace("1e6", "2e6"))
    annotation, *_ = annotate_and_load(user_file)["annotations"]
    assert get_edges(annotation) == pytest.approx((915.2e6, 915.4e6), abs=1)


def test_a_users_numbers_and_order_are_kept(user_file):
    annotations = annotate_and_load(user_file)["annotations"]
    assert [each["core:sample_start"] for each in annotations] == [5, 50, 20]
    for number in ("1e6", "915.000E6", "1700000000.123456789", "2.0e1", "1.10", "1e-400", "1e400"):
        assert number in user_file.read_text()


def test_a_users_edits_of_a_radjax_annotation_are_kept(user_file):
    metadata = annotate_and_load(user_file)
    metadata["annotations"][0] |= {"core:comment": "checked", "core:freq_lower_edge": 9.15e8}
    user_file.write_text(json.dumps(metadata))
    assert annotate_and_load(user_file) == metadata


def test_simultaneous_signals_get_one_annotation_each(user_file):
    results = [RESULT, replace(RESULT, frequency=-0.3), replace(RESULT, channel=1)]
    counts = [len(annotate_and_load(user_file, results[:n])["annotations"]) for n in (1, 3, 3)]
    assert counts == [3, 5, 5]


def test_an_annotation_without_a_measurement_is_not_duplicated(user_file):
    expected = annotate_and_load(user_file)
    legacy = json.loads(user_file.read_text())
    del legacy["annotations"][0]["radjax:measurement"]
    user_file.write_text(json.dumps(legacy))
    assert annotate_and_load(user_file) == expected


@pytest.mark.parametrize("can_chown", [True, False])
def test_the_owner_and_mode_are_kept(user_file, monkeypatch, can_chown):
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(user_file, *owner)
    user_file.chmod(0o660)
    if not can_chown:
        monkeypatch.setattr(os, "chown", Mock(side_effect=PermissionError))
    assert len(annotate_and_load(user_file)["annotations"]) == 3
    status = user_file.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (*owner, 0o660)
    assert list(user_file.parent.iterdir()) == [user_file]


@pytest.mark.parametrize("make_link", [os.link, os.symlink])
def test_links_are_kept(user_file, make_link):
    make_link(user_file, link := user_file.with_stem("b"))
    assert len(annotate_and_load(link)["annotations"]) == 3
    assert link.samefile(user_file)
