"""Which refined boxes are one signal: the fragments of a transmission, or a pulse's components."""

import numpy as np

from radjax.detection.linking import is_same_channel
from radjax.detection.refinement import RefinedBox
from radjax.detection.task import DetectionTask


def find_fragments(boxes: list[RefinedBox], task: DetectionTask) -> list[list[int]]:
    """Returns runs of indices into `boxes`, which follow each other on a channel without a gap."""
    runs: list[list[int]] = []
    open_runs: list[list[int]] = []  # those that a later box may continue
    for index in sorted(range(len(boxes)), key=lambda i: boxes[i].box.start):
        box = boxes[index].box
        last_boxes = ((run, boxes[run[-1]].box) for run in open_runs)
        open_runs = [
            run
            for run, last in last_boxes
            if box.start - last.stop <= task.edge_tolerance * last.length
        ]
        for run in open_runs:
            last = boxes[run[-1]].box
            is_adjacent = box.start - last.stop <= task.edge_tolerance * box.length
            if (
                is_adjacent
                and box.stop >= last.stop - task.edge_tolerance * last.length
                and is_same_channel(box, last)
            ):
                run.append(index)
                break
        else:
            runs.append([index])
            open_runs.append(runs[-1])
    return runs


def group_components(boxes: list[RefinedBox], task: DetectionTask) -> list[RefinedBox]:
    """Joins pulses of like power whose edges were both seen, and agree."""
    groups: list[RefinedBox] = []
    for each in sorted(boxes, key=lambda refined: refined.box.start):
        box, tolerance = each.box, task.edge_tolerance * each.box.length
        for index in reversed(range(len(groups))):
            other = groups[index]
            if box.start - other.box.start > tolerance:
                groups.append(each)
                break
            is_pulse = each.has_edges and other.has_edges and box.length <= task.max_pulse_length
            ratio_db = abs(10 * np.log10(each.power / other.power))
            if (
                is_pulse
                and abs(box.stop - other.box.stop) <= tolerance
                and ratio_db <= task.component_range_db
            ):
                clear_bands = np.array([each.clear_band, other.clear_band])
                groups[index] = other._replace(
                    box=other.box.around(box),
                    power=other.power + each.power,
                    clear_band=(clear_bands.min(), clear_bands.max()),
                )
                break
        else:
            groups.append(each)
    return groups
