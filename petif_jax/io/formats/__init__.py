"""One reader for each file format. Each hands over what the file states, as a `Header`."""
