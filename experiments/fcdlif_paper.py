"""Every experiment of the FC-DLIF paper: `python -m experiments.fcdlif_paper --workdir=DIR`."""

from experiments.papers.command import launch
from experiments.papers.fcdlif import PAPER

if __name__ == "__main__":
    launch(PAPER)
