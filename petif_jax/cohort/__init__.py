"""Many scans at once: checks over a study, a lab's calibration and group statistics."""
