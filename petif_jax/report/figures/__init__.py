"""The Matplotlib figures of the reports."""
