"""A user's regions, from the files of drawing programs onto the grid of the scan."""
