"""A robust and versatile deep learning model for prediction of the arterial input function (FC-DLIF)."""

from collections.abc import Iterator

from experiments.papers.command import Paper, Request
from experiments.papers.fcdlif.ablation import ablation_section
from experiments.papers.fcdlif.accuracy import agreement_section, errors_section, training_section
from experiments.papers.fcdlif.features import features_section
from experiments.papers.fcdlif.mice import BASELINE, FCDLIF, POPULATION, read_mice, train_models
from experiments.papers.fcdlif.retraining import retraining_section
from experiments.papers.fcdlif.timing import timing_section
from experiments.papers.fcdlif.tracers import tracers_section
from experiments.papers.fcdlif.voxels import patlak_section
from experiments.papers.page import Section
from experiments.papers.validation import forecast


def _sections(request: Request) -> Iterator[Section]:
    mice = read_mice(request)
    trained = train_models(mice, request)
    forecasts = {
        name: [forecast(model, item, fold) for fold, model, item in trained[name].tested()]
        for name in (FCDLIF, BASELINE, POPULATION)
    }
    yield training_section(trained, forecasts)
    yield errors_section(forecasts)
    yield agreement_section(forecasts)
    yield patlak_section(forecasts, mice)
    yield ablation_section(trained[FCDLIF], forecasts, mice, request)
    yield timing_section(trained[FCDLIF])
    yield tracers_section(trained, forecasts, mice)
    yield features_section(trained[FCDLIF], mice)
    yield retraining_section(trained[FCDLIF].models[0], mice, request)


PAPER = Paper("fcdlif_paper", "The FC-DLIF paper's experiments", "mouse", _sections)
