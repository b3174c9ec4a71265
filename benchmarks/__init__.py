"""Quality and speed measurements; run each as `python -m benchmarks.<name> DATA_FOLDER`."""
