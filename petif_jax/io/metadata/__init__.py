"""What files and users state about a scan: frames, unit, tracer, dose and decay."""
