"""Real kernels and a real JupyterLab for the tests to drive."""
