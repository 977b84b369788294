"""Blood input function and Ki from a dynamic rodent PET scan, with no blood drawn."""

__version__ = "0.4.0"
