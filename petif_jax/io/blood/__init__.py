"""Measured blood: from a file to curves in the unit and on the clock of their scan."""
