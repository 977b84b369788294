"""The left ventricle in a dynamic image: its place, form, motion and blur."""
