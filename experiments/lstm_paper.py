"""Every experiment of the LSTM paper: `python -m experiments.lstm_paper --workdir=DIR`."""

from experiments.papers.command import launch
from experiments.papers.lstm import PAPER

if __name__ == "__main__":
    launch(PAPER)
