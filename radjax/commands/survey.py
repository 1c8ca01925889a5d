"""Lists the channels in a band."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from radjax.analysis.files import Source, analyse_source, get_source_path
from radjax.analysis.options import InputOptions
from radjax.analysis.pipeline import Observer, Pipeline
from radjax.analysis.survey import PART_LENGTH, Survey, SurveyRow
from radjax.analysis.writers.survey_plot import SurveyPlot
from radjax.classification.classifier import Classifier
from radjax.commands.inputs import (
    Files,
    normalize_sources,
    resolve_band_detector,
    resolve_classifier,
)
from radjax.detection.detector import Detector
from radjax.output.files import check_plot_path

_log = logging.getLogger(__name__)


def survey(
    files: Files,
    *,
    plot: str | Path | None = None,
    model: str | Path | Classifier = "auto",
    detector: str | Path | Detector | None = None,
    **flags: Any,
) -> list[SurveyRow]:
    """Returns one row for each channel in the recordings of a band, in order of frequency.

    Args:
      files: a path, several paths, or samples in any shape that a `.npy` file may have.
      plot: the path of a new image file, for the labelled spectrum and a waterfall.
      model: a shipped model's name, a model or run directory, or a loaded model.
      detector: as in `classify`. The default is the shipped, learned detector.
      **flags: the fields of `InputOptions`, such as `sample_rate` and `frequency_range`.
    """
    sources = normalize_sources(files)
    runner = SurveyRunner(sources, plot, model, detector, **flags)
    for source in sources:
        runner.add_source(source)
    runner.write_plot()
    return runner.survey.get_rows()


class SurveyRunner:
    """The steps of `survey`, between which the command line prints errors and tables."""

    def __init__(
        self,
        sources: Sequence[Source],
        plot: str | Path | None,
        model: str | Path | Classifier,
        detector: str | Path | Detector | None,
        **flags: Any,
    ) -> None:
        options = InputOptions(**flags)
        options.validate_values(len(sources))
        self.survey, self._plot, self._plot_path = Survey(), SurveyPlot(), plot and Path(plot)
        self._title = get_source_path(sources[0]).name
        self._title += f" and {len(sources) - 1} more" * (len(sources) > 1)
        observers: list[Observer] = [self.survey.observe_blocks]
        if plot:
            check_plot_path(Path(plot))
            observers.append(self._plot.observe_blocks)
        detector = resolve_band_detector(detector, options.segments)
        self._pipeline = Pipeline(
            resolve_classifier(model),
            detector,
            options,
            observers=observers,
            part_length=PART_LENGTH,
        )

    def add_source(self, source: Source) -> None:
        """Surveys a file, an array, or a stream until it ends or is interrupted."""
        self.survey.begin_file()
        for signal in analyse_source(source, self._pipeline, ends_on_interrupt=True):
            if not signal.is_noise:
                self.survey.add_signal(signal)

    def write_plot(self) -> None:
        """Writes the plot, if one was requested."""
        if self._plot_path:
            self._plot.write_plot(self._plot_path, self._title, self.survey.get_rows())
            _log.info(f"wrote {self._plot_path}")
