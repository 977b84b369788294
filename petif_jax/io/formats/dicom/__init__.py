"""DICOM series, classic and enhanced."""
