"""The steps of an image's way: detect, estimate, look again, solve and report. `Estimator` calls them in turn."""
