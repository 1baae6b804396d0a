"""What a run is assembled from: settings, models, the store and telemetry."""
