"""Logs a run's metrics to `metrics.jsonl` and to a TensorBoard event file."""

import json
import struct
import time
from pathlib import Path
from typing import Any

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import masked_crc32c

from radjax.errors import JSON_ERRORS, translate_read_errors
from radjax.output import files
from radjax.training.checkpoints import Position

_METRICS_FILE = "metrics.jsonl"


def read_metric_rows(workdir: Path) -> list[dict[str, Any]]:
    """Returns the rows of `metrics.jsonl` in `workdir`, ignoring an incomplete last line."""
    lines = (
        (workdir / _METRICS_FILE).read_bytes().split(b"\n")[:-1]
        if (workdir / _METRICS_FILE).exists()
        else []
    )
    with translate_read_errors(workdir / _METRICS_FILE, "JSON lines", JSON_ERRORS):
        return [json.loads(line) for line in lines]


class MetricsWriter:
    """Appends metrics to the log files in a run directory."""

    def __init__(self, workdir: Path) -> None:
        self._metrics_path = workdir / _METRICS_FILE
        self._events_path = workdir / "tensorboard" / f"events.out.tfevents.{time.time():.6f}"

    def resume_at(self, step: int) -> None:
        """Discards the rows after `step`, which the resumed run will log again."""
        retained_rows = [
            row for row in read_metric_rows(self._metrics_path.parent) if row["step"] <= step
        ]
        files.replace_text(
            self._metrics_path, "".join(f"{json.dumps(row)}\n" for row in retained_rows)
        )
        self._events_path.parent.mkdir(exist_ok=True)
        self._write_event(file_version="brain.Event:2")
        # A START event makes TensorBoard discard earlier events from this step on.
        self._write_event(step=step + 1, session_log={"status": "START"})

    def write_metrics(self, split: str, position: Position, metrics: dict[str, float]) -> None:
        """Appends the scalar `metrics` of `split` at `position` to both logs."""
        row = {
            "step": position.step,
            "split": split,
            "seconds": round(position.seconds, 3),
            **metrics,
        }
        with self._metrics_path.open("a") as file:
            print(json.dumps(row), file=file)
        values = [{"tag": f"{split}/{name}", "simple_value": x} for name, x in metrics.items()]
        self._write_event(step=position.step, summary={"value": values})

    def _write_event(self, **fields: Any) -> None:
        """Appends one event synchronously.

        `SummaryWriter` would lose its queue on SIGKILL, and hangs on a full disk.
        """
        event = Event(wall_time=time.time(), **fields).SerializeToString()
        parts = struct.pack("<Q", len(event)), event
        with self._events_path.open("ab") as file:
            file.write(b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in parts))
