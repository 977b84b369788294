"""The parts of `experiments.lstm_paper` and `experiments.fcdlif_paper`."""
