"""From a dataset's name to batches: look-up and cache, augmentation, Grain pipelines."""
