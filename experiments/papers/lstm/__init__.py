"""Machine Learning Derived Blood Input for Dynamic PET Images of Rat Heart."""

from collections.abc import Iterator

from experiments.papers.command import Paper, Request
from experiments.papers.lstm.arms import score, train_arms
from experiments.papers.lstm.findings import groups_section, interpolation_section, training_section
from experiments.papers.lstm.segmentation import segmentation_section
from experiments.papers.lstm.targets import TARGETS, read_rats, targets_section
from experiments.papers.page import Section

_CHOICES = {
    "targets": (list(TARGETS), "the fit that the network learns, named as in petif quantify --method")
}


def _sections(request: Request) -> Iterator[Section]:
    rats = read_rats(request)
    arms = train_arms(rats, request)
    scores = score(arms, rats)
    yield segmentation_section(request)
    yield targets_section(rats, request)
    yield training_section(arms, scores)
    yield interpolation_section(arms, scores, rats)
    yield groups_section(scores, rats)


PAPER = Paper("lstm_paper", "The LSTM paper's experiments", "rat", _sections, _CHOICES)
